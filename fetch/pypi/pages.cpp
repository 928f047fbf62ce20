#include "fetch/pypi/pages.hpp"

#include "base/text.hpp"
#include "base/url.hpp"
#include "fetch/config/link_secrets.hpp"
#include "fetch/http/headers.hpp"
#include "fetch/http/urls.hpp"
#include "packages/pypi/page_fields.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace lockstep::fetch {

namespace {

/// A 403 that means absence to one source is an error to another at the same address.
CacheKey page_key(const std::string& url, const std::vector<int>& absent) {
    return {"pages", fmt::format("{} {}", without_credentials(url), absent.size())};
}

/// By the body, since static servers label every page as HTML or as nothing.
bool is_json(std::string_view text) {
    return trim(text).starts_with('{');
}

std::vector<pypi::IndexFile> parse_page(std::string_view text, std::string_view url) {
    return is_json(text) ? pypi::parse_json_page(text, url) : pypi::parse_html_page(text, url);
}

bool is_package(const pypi::IndexFile& file) {
    return file.filename.ends_with(".whl") || file.filename.ends_with(".tar.gz") ||
           file.filename.ends_with(".zip");
}

/// Some servers write the login that they were given into their links.
std::string without_known_login(std::string link, Client& client) {
    if (link.find('@') == std::string::npos) {
        return link;
    }
    std::string bare = without_credentials(link);
    return client.credentials().login_for(bare) == client.credentials().login_for(link) ? bare
                                                                                        : link;
}

std::vector<pypi::IndexFile> list_folder(const fs::path& folder) {
    std::vector<pypi::IndexFile> files;
    std::error_code failed;
    for (fs::directory_iterator place(folder, failed), end; !failed && place != end;
         place.increment(failed)) {
        std::error_code unreadable;
        const auto name = place->path().filename().string();
        if (place->is_regular_file(unreadable) && pypi::is_plain_filename(name)) {
            files.push_back({.filename = name, .url = file_url(place->path())});
        }
    }
    if (failed) {
        throw system_failure(fmt::format("cannot list `{}`", folder.string()), failed.value());
    }
    return files;
}

std::vector<pypi::IndexFile> read_local_page(const fs::path& path) try {
    const MappedFile page(path);
    check_limit(page.bytes().size(), limits::page, "the page");
    return parse_page(page.bytes(), file_url(path));
} catch (const Error& error) {
    throw error.within(fmt::format("cannot read the page `{}`", path.string()));
}

} // namespace

const pypi::IndexFile* Listing::find(const std::string& filename) const {
    const auto place = std::ranges::lower_bound(files, filename, {}, &pypi::IndexFile::filename);
    return place != files.end() && place->filename == filename ? &*place : nullptr;
}

void put_in_order(std::vector<pypi::IndexFile>& files) {
    std::vector<pypi::IndexFile*> order;
    order.reserve(files.size());
    for (auto& file : files) {
        order.push_back(&file);
    }
    std::stable_sort(order.begin(), order.end(),
                     [](const auto* a, const auto* b) { return a->filename < b->filename; });
    std::vector<pypi::IndexFile> sorted;
    sorted.reserve(files.size());
    for (auto* file : order) {
        if (sorted.empty() || sorted.back().filename != file->filename) {
            sorted.push_back(std::move(*file));
        }
    }
    files = std::move(sorted);
}

Listing PackedListing::unpack(const pypi::TagPriority* tags) const {
    Listing listing{.files = exists ? unpack_files(files, tags) : std::vector<pypi::IndexFile>(),
                    .exists = exists,
                    .is_current = is_current};
    for (pypi::IndexFile& file : listing.files) {
        LinkSecrets::restore(file.url, page_url);
    }
    return listing;
}

bool is_page_fresh(const Services& services, const std::string& url,
                   const std::vector<int>& absent) {
    return services.cache.is_fresh(page_key(url, absent));
}

PackedListing read_page(const Services& services, const std::string& url, std::vector<int> absent,
                        MaxAge max_age) {
    const Request request{.url = url,
                          .headers = {"Accept: application/vnd.pypi.simple.v1+json, "
                                      "application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.1"},
                          .tolerated = std::move(absent),
                          .limit = limits::page,
                          .compressible = true,
                          .may_be_html = true};
    const std::string page_url = without_credentials(url);
    const auto digest = [&](Response& response, const auto&) {
        const auto text = read_all(response);
        auto files = parse_page(text, response.url());
        // A server has no business naming this machine's files.
        std::erase_if(files, [](const auto& file) { return is_file_url(file.url); });
        if (std::ranges::none_of(files, is_package) && looks_like_login_page(text)) {
            throw services.client.login_page_error(response.url());
        }
        put_in_order(files);
        const LinkSecrets secrets(page_url, services.client.variables());
        for (pypi::IndexFile& file : files) {
            file.url = secrets.hidden(without_known_login(std::move(file.url), services.client));
        }
        return pack_files(files);
    };
    auto entry = services.cache.fetch(page_key(url, request.tolerated), request, max_age, digest);
    return {std::move(entry.payload), entry.status < 300, entry.is_current, page_url};
}

Listing read_local_listing(const fs::path& path, bool prefers_page) {
    std::error_code absent;
    if (!fs::exists(path, absent) && !absent) {
        return {.exists = false};
    }
    fs::path page = fs::is_regular_file(path, absent) ? path : fs::path();
    for (const char* name : {"index.json", "index.html"}) {
        if (prefers_page && page.empty() && fs::is_regular_file(path / name, absent)) {
            page = path / name;
        }
    }
    Listing listing{.files = page.empty() ? list_folder(path) : read_local_page(page)};
    put_in_order(listing.files);
    return listing;
}

} // namespace lockstep::fetch
