#include "fetch/pypi/pages.hpp"

#include "base/io/files.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "fetch/http/headers.hpp"
#include "fetch/pypi/link_secrets.hpp"
#include "fetch/pypi/page_checks.hpp"
#include "packages/pypi/page_fields.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace lockstep::fetch {

namespace {

/// A 403 that means absence to one source is an error to another at the same address.
CacheKey page_key(const Url& url, const std::vector<int>& absent) {
    return {ReplyKind::pages, fmt::format("{} {}", url.without_login().reveal(), absent.size())};
}

/// Goes by the body, since static servers label every page as HTML or as nothing.
bool is_json(std::string_view text) {
    return trim(text).starts_with('{');
}

std::vector<pypi::IndexFile> parse_page(std::string_view text, const Url& url) {
    return (is_json(text) ? pypi::parse_json_page : pypi::parse_html_page)(text, url.reveal());
}

/// Some servers write the login that they were given into their links.
Url without_known_login(Url link, Client& client) {
    if (link.reveal().find('@') == std::string::npos) {
        return link;
    }
    Url bare = link.without_login();
    return client.credentials().login_for(bare) == client.credentials().login_for(link) ? bare
                                                                                        : link;
}

/// Whether a link holds what the server made for this user alone, such as a signature.
bool gives_access(const Url& link) {
    const std::string& text = link.reveal();
    return text.find_first_of("?@") != std::string::npos && !address_secrets(text).empty();
}

std::vector<pypi::IndexFile> list_folder(const fs::path& folder) {
    std::vector<pypi::IndexFile> files;
    std::error_code failed;
    for (fs::directory_iterator place(folder, failed), end; !failed && place != end;
         place.increment(failed)) {
        std::error_code unreadable;
        const auto name = place->path().filename().string();
        if (place->is_regular_file(unreadable) && pypi::is_plain_filename(name)) {
            files.push_back({.filename = name, .url = Url(file_url(place->path()))});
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
    auto files = parse_page(page.bytes(), Url(file_url(path)));
    if (!is_json(page.bytes())) {
        check_html_listing(page.bytes(), files, true);
    }
    return files;
} catch (const Error& error) {
    throw error.within(fmt::format("cannot read the page `{}`", path.string()));
}

} // namespace

const pypi::IndexFile* FileList::find(const std::string& filename) const {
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

FileList CachedPage::decode(const pypi::TagPriority* tags) const {
    FileList list{.files = exists ? decode_files(files, tags) : std::vector<pypi::IndexFile>(),
                  .exists = exists,
                  .is_current = is_current};
    for (pypi::IndexFile& file : list.files) {
        LinkSecrets::restore(file.url, page_url);
    }
    return list;
}

bool is_page_fresh(Services& services, const Url& url, const std::vector<int>& absent) {
    return services.replies.is_fresh(page_key(url, absent));
}

CachedPage read_page(Services& services, const Url& url, std::vector<int> absent, MaxAge max_age,
                     bool doubts_forbidden) {
    const HttpRequest request{
        .url = url,
        .headers = {"Accept: application/vnd.pypi.simple.v1+json, "
                    "application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.1"},
        .tolerated = std::move(absent),
        .limit = limits::page,
        .compressible = true,
        .may_be_html = true,
        .doubts_forbidden = doubts_forbidden};
    const Url page_url = url.without_login();
    bool is_signed = false;
    const auto read = [&](Response& response, const auto&) {
        const auto text = read_all(response);
        auto files = parse_page(text, response.url());
        // A server has no business naming this machine's files.
        std::erase_if(files, [](const auto& file) { return file.url.is_file(); });
        if (std::ranges::none_of(files, is_package_file, &pypi::IndexFile::filename) &&
            looks_like_login_page(text)) {
            throw services.client.failures().of_login_page(response.url());
        }
        if (!is_json(text)) {
            check_html_listing(text, files, has_sure_end(response.head()));
        }
        put_in_order(files);
        const LinkSecrets secrets(page_url, services.client.variables());
        for (pypi::IndexFile& file : files) {
            file.url = secrets.hidden(without_known_login(std::move(file.url), services.client));
            is_signed = is_signed || gives_access(file.url);
        }
        return encode_files(files);
    };
    auto entry = services.replies.fetch(page_key(url, request.tolerated), request, max_age, read,
                                        [&is_signed] { return is_signed; });
    return {std::move(entry.payload), entry.is_found(), entry.is_current, page_url};
}

FileList read_local_files(const fs::path& path, bool prefers_page) {
    std::error_code absent;
    if (!fs::exists(path, absent) && !absent) {
        return {.exists = false};
    }
    if (const auto name = path.filename().string(); name.ends_with(".whl") && leads_to_file(path)) {
        return {.files = {{.filename = name, .url = Url(file_url(path))}}};
    }
    fs::path page = fs::is_regular_file(path, absent) ? path : fs::path();
    for (const char* name : {"index.json", "index.html"}) {
        if (prefers_page && page.empty() && fs::is_regular_file(path / name, absent)) {
            page = path / name;
        }
    }
    FileList list{.files = page.empty() ? list_folder(path) : read_local_page(page)};
    put_in_order(list.files);
    return list;
}

} // namespace lockstep::fetch
