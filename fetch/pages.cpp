#include "fetch/pages.hpp"

#include "base/text.hpp"
#include "base/url.hpp"
#include "fetch/http/headers.hpp"
#include "fetch/http/urls.hpp"
#include "fetch/packing.hpp"
#include "packages/pypi/page_fields.hpp"

#include <algorithm>
#include <unordered_map>

#include <fmt/format.h>

namespace lockstep::fetch {

namespace {

template <typename Value>
void pack_optional(std::string& out, const std::optional<Value>& value) {
    pack_value<std::uint8_t>(out, value ? 1 : 0);
    if (value) {
        pack_value(out, *value);
    }
}

template <typename Value>
std::optional<Value> unpack_optional(Unpacker& in) {
    return in.value<std::uint8_t>() != 0 ? std::optional(in.value<Value>()) : std::nullopt;
}

/// An IndexFile that still lies in its packed listing.
struct PackedFile {
    std::string_view filename;
    std::uint32_t shared_start = 0; ///< how much of its URL is as in the listing's first one
    std::string_view url_middle;
    bool url_ends_with_name = false;
    std::optional<Sha256> sha256;
    std::optional<std::uint64_t> size;
    std::optional<Timestamp> upload_time;
    std::string_view requires_python;
    std::optional<std::string_view> yanked;
    bool has_metadata = false;
    std::optional<Sha256> metadata_sha256;
};

PackedFile next_file(Unpacker& in) {
    return {.filename = in.text(),
            .shared_start = in.value<std::uint32_t>(),
            .url_middle = in.text(),
            .url_ends_with_name = in.value<std::uint8_t>() != 0,
            .sha256 = unpack_optional<Sha256>(in),
            .size = unpack_optional<std::uint64_t>(in),
            .upload_time = unpack_optional<Timestamp>(in),
            .requires_python = in.text(),
            .yanked = in.value<std::uint8_t>() != 0 ? std::optional(in.text()) : std::nullopt,
            .has_metadata = in.value<std::uint8_t>() != 0,
            .metadata_sha256 = unpack_optional<Sha256>(in)};
}

void pack_url(std::string& out, const pypi::IndexFile& file, std::string_view first_url) {
    std::string_view url = file.url;
    const bool ends_with_name = url.ends_with(file.filename);
    url.remove_suffix(ends_with_name ? file.filename.size() : 0);
    const auto shared = std::ranges::mismatch(url, first_url).in1 - url.begin();
    pack_value(out, static_cast<std::uint32_t>(shared));
    pack_text(out, url.substr(shared));
    pack_value<std::uint8_t>(out, ends_with_name ? 1 : 0);
}

std::string url_of_packed(const PackedFile& file, std::string_view first_url) {
    const std::string_view start = first_url.substr(0, file.shared_start);
    const std::string_view end = file.url_ends_with_name ? file.filename : "";
    std::string url;
    url.reserve(start.size() + file.url_middle.size() + end.size());
    url.append(start).append(file.url_middle).append(end);
    return url;
}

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

std::string pack_files(const std::vector<pypi::IndexFile>& files) {
    std::string out;
    const std::string first_url = files.empty() ? "" : files.front().url;
    pack_text(out, first_url);
    pack_value<std::uint64_t>(out, files.size());
    for (const auto& file : files) {
        pack_text(out, file.filename);
        pack_url(out, file, first_url);
        pack_optional(out, file.sha256);
        pack_optional(out, file.size);
        pack_optional(out, file.upload_time);
        pack_text(out, file.requires_python);
        pack_value<std::uint8_t>(out, file.yanked ? 1 : 0);
        if (file.yanked) {
            pack_text(out, *file.yanked);
        }
        pack_value<std::uint8_t>(out, file.has_metadata ? 1 : 0);
        pack_optional(out, file.metadata_sha256);
    }
    return out;
}

std::vector<pypi::IndexFile> unpack_files(std::string_view bytes, const pypi::TagPriority* tags) {
    Unpacker in(bytes);
    const std::string_view first_url = in.text();
    std::vector<std::string_view> kept;
    std::unordered_map<std::string_view, bool> accepted;
    const auto fits = [&](std::string_view filename) {
        const auto [entry, is_new] = accepted.try_emplace(pypi::wheel_tags(filename));
        if (is_new) {
            entry->second = tags->accepts(entry->first);
        }
        return entry->second;
    };
    bool has_date = false;
    // A damaged count must not decide how much is allocated.
    for (auto left = in.value<std::uint64_t>(); left > 0; --left) {
        const std::string_view start = in.rest();
        const PackedFile file = next_file(in);
        if (tags == nullptr || kept.empty() || (!has_date && file.upload_time) ||
            fits(file.filename)) {
            has_date = has_date || file.upload_time;
            kept.push_back(start);
        }
    }
    std::vector<pypi::IndexFile> files;
    files.reserve(kept.size());
    for (const std::string_view start : kept) {
        Unpacker again(start);
        const PackedFile file = next_file(again);
        files.push_back({std::string(file.filename), url_of_packed(file, first_url), file.sha256,
                         file.size, file.upload_time, std::string(file.requires_python),
                         std::optional<std::string>(file.yanked), file.has_metadata,
                         file.metadata_sha256});
    }
    return files;
}

Listing PackedListing::unpack(const pypi::TagPriority* tags) const {
    return {.files = exists ? unpack_files(files, tags) : std::vector<pypi::IndexFile>(),
            .exists = exists,
            .is_current = is_current};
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
    const auto digest = [&](Response& response, const auto&) {
        const auto text = read_all(response);
        auto files = parse_page(text, response.url());
        // A server has no business naming this machine's files.
        std::erase_if(files, [](const auto& file) { return is_file_url(file.url); });
        if (std::ranges::none_of(files, is_package) && looks_like_login_page(text)) {
            throw services.client.login_page_error(response.url());
        }
        put_in_order(files);
        return pack_files(files);
    };
    auto entry = services.cache.fetch(page_key(url, request.tolerated), request, max_age, digest);
    return {std::move(entry.payload), entry.status < 300, entry.is_current};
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
