#include "fetch/pypi/remote_files.hpp"

#include "base/text.hpp"
#include "base/url.hpp"
#include "fetch/http/headers.hpp"
#include "fetch/http/urls.hpp"
#include "fetch/packing.hpp"
#include "fetch/pypi/wheel_reader.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace lockstep::fetch {

namespace {

/// How servers refuse a method or a kind of range that they do not know.
std::vector<int> refusals() {
    return {400, 403, 405, 416, 501};
}

CacheKey metadata_key(const Sha256& sha256) {
    return {"metadata", sha256.hex()};
}

CacheKey size_key(const Sha256& sha256) {
    return {"sizes", sha256.hex()};
}

std::string metadata_url(const std::string& wheel_url) {
    auto url = wheel_url;
    return url.insert(std::min(url.find('?'), url.size()), ".metadata");
}

std::string packed(const FileIdentity& identity) {
    std::string bytes;
    pack_value(bytes, identity);
    return bytes;
}

bool is_whole_file(const ReplyHead& head) {
    const auto range = content_range(head);
    return head.status != 206 || (range && range->first == 0 && range->end == range->total);
}

} // namespace

Error hash_mismatch(const std::string& url, const Sha256& expected, const std::string& actual,
                    const std::string& promiser) {
    return {
        ErrorCode::hash_mismatch,
        fmt::format("`{}` does not have the SHA-256 hash that {} gives", shown_url(url), promiser),
        {fmt::format("expected {}", expected.hex()), fmt::format("received {}", actual)},
        "the file was replaced or damaged at its source; try another mirror, or tell the "
        "source's owner"};
}

FileIdentity RemoteFiles::identity(const pypi::IndexFile& file) {
    if (!file.sha256) {
        return download(file, MaxAge::none);
    }
    if (file.size) {
        return {*file.sha256, *file.size};
    }
    const auto known = is_file_url(file.url) ? std::nullopt : cache_.find(size_key(*file.sha256));
    if (known) {
        return {*file.sha256, Unpacker(known->payload).value<std::uint64_t>()};
    }
    const auto told = ask_size(file.url);
    const std::uint64_t size = told ? *told : download(file, MaxAge::none).size;
    remember_size(file, size);
    return {*file.sha256, size};
}

std::optional<std::uint64_t> RemoteFiles::ask_size(const std::string& url) {
    std::optional<std::uint64_t> size;
    const auto note_size = [&](Response& response) {
        const ReplyHead& head = response.head();
        if (head.header("content-type").starts_with("text/html")) {
            return;
        }
        if (const auto range = content_range(head)) {
            size = range->total;
        } else if (head.status == 200 && content_length(head) > 0U) {
            size = content_length(head);
        }
    };
    // A signed redirect often holds only for GET, and some servers know no HEAD at all.
    client_.fetch({.url = url, .tolerated = {400, 403, 404, 405, 501}, .head_only = true},
                  note_size);
    if (!size) {
        client_.fetch({.url = url, .range = "bytes=0-0", .tolerated = refusals()}, note_size);
    }
    return size;
}

void RemoteFiles::remember_size(const pypi::IndexFile& file, std::uint64_t size) {
    if (file.sha256 && !file.size && !is_file_url(file.url)) {
        std::string bytes;
        pack_value(bytes, size);
        cache_.remember(size_key(*file.sha256), bytes);
    }
}

FileIdentity RemoteFiles::download(const pypi::IndexFile& file, MaxAge max_age) {
    auto identity = max_age == MaxAge::damaged ? std::nullopt : taken_in(file.url);
    if (!identity) {
        const auto entry = cache_.fetch(
            {"hashes", without_credentials(file.url)},
            {.url = file.url, .bulk = true, .is_checked = file.sha256.has_value()}, max_age,
            [&](Response& response, const auto&) { return packed(take_in(file.url, response)); });
        identity = Unpacker(entry.payload).value<FileIdentity>();
    }
    check_hash(file, *identity);
    return *identity;
}

FileIdentity RemoteFiles::take_in(const std::string& url, Response& response) {
    const auto identity = is_file_url(url) ? identify(response) : kept_.keep(response);
    const std::lock_guard lock(mutex_);
    return taken_in_[url] = identity;
}

std::optional<FileIdentity> RemoteFiles::taken_in(const std::string& url) {
    const std::lock_guard lock(mutex_);
    const auto found = taken_in_.find(url);
    return found == taken_in_.end() ? std::nullopt : std::optional(found->second);
}

bool RemoteFiles::has_metadata(const pypi::IndexFile& wheel) const {
    const auto is_cached = [&](const std::optional<Sha256>& hash) {
        return hash && cache_.age(metadata_key(*hash));
    };
    return is_cached(wheel.metadata_sha256) || is_cached(wheel.sha256);
}

std::string RemoteFiles::metadata(const pypi::IndexFile& wheel) {
    for (const auto& hash : {wheel.metadata_sha256, wheel.sha256}) {
        if (auto known = hash ? cache_.find(metadata_key(*hash)) : std::nullopt) {
            return std::move(known->payload);
        }
    }
    auto text = wheel.has_metadata ? published_metadata(wheel) : std::nullopt;
    if (!text && is_file_url(wheel.url)) {
        client_.fetch({.url = wheel.url, .head_only = true}, [](Response&) {});
        return read_wheel_metadata(file_url_path(wheel.url), wheel.filename);
    }
    if (!text) {
        text = ranged_metadata(wheel, wheel.size);
    }
    if (!text && !wheel.size) {
        if (const auto size = ask_size(wheel.url)) {
            text = ranged_metadata(wheel, size);
        }
    }
    return text ? std::move(*text) : downloaded_metadata(wheel);
}

std::optional<std::string> RemoteFiles::published_metadata(const pypi::IndexFile& wheel) {
    const Request request{.url = metadata_url(wheel.url),
                          .tolerated = {403, 404, 410},
                          .limit = limits::metadata,
                          .compressible = true};
    const auto read = [&](Response& response) {
        const auto text = read_all(response);
        if (const auto actual = Sha256::of(text);
            wheel.metadata_sha256.value_or(actual) != actual) {
            throw hash_mismatch(request.url, *wheel.metadata_sha256, actual.hex(), "its index");
        }
        return metadata_headers(text);
    };
    return learn_metadata(wheel.metadata_sha256 ? wheel.metadata_sha256 : wheel.sha256, request,
                          read);
}

std::optional<std::string> RemoteFiles::ranged_metadata(const pypi::IndexFile& wheel,
                                                        std::optional<std::uint64_t> size) {
    const Request request{
        .url = wheel.url,
        .range = size ? fmt::format("bytes={}-", *size - std::min(*size, wheel_tail_size))
                      : fmt::format("bytes=-{}", wheel_tail_size),
        .tolerated = refusals()};
    return learn_metadata(wheel.sha256, request,
                          [&](Response& tail) { return metadata_from_tail(wheel, tail); });
}

/// What is learnt under a hash is true for good. Without one it is true only of the present file
/// at that URL, however long the server says that it may be cached.
std::optional<std::string>
RemoteFiles::learn_metadata(const std::optional<Sha256>& hash, const Request& request,
                            const std::function<std::string(Response&)>& read) {
    if (!hash) {
        auto entry =
            cache_.fetch({"metadata", without_credentials(request.url)}, request, MaxAge::none,
                         [&](Response& response, const auto&) { return read(response); });
        return entry.status < 300 ? std::optional(std::move(entry.payload)) : std::nullopt;
    }
    std::optional<std::string> text;
    client_.fetch(request, [&](Response& response) {
        if (response.head().status < 300) {
            cache_.remember(metadata_key(*hash), text.emplace(read(response)));
        }
    });
    return text;
}

std::string RemoteFiles::metadata_from_tail(const pypi::IndexFile& wheel, Response& tail) {
    if (is_whole_file(tail.head())) {
        const auto identity = take_in(wheel.url, tail);
        if (!wheel.sha256) {
            cache_.remember({"hashes", without_credentials(wheel.url)}, packed(identity),
                            revalidation_header(tail.head()));
        }
        return kept_metadata(wheel, identity);
    }
    auto text = read_wheel_metadata(client_, wheel.url, tail, wheel.filename);
    if (!text) {
        return downloaded_metadata(wheel);
    }
    remember_size(wheel, content_range(tail.head()).value_or(ContentRange{}).total);
    return std::move(*text);
}

std::string RemoteFiles::downloaded_metadata(const pypi::IndexFile& wheel) {
    auto identity = download(wheel, MaxAge::none);
    if (const auto path = kept_.find(identity.sha256);
        !path || Sha256::of_file(*path) != identity.sha256) {
        identity = download(wheel, MaxAge::damaged);
    }
    auto text = kept_metadata(wheel, identity);
    cache_.remember(metadata_key(identity.sha256), text);
    return text;
}

std::string RemoteFiles::kept_metadata(const pypi::IndexFile& wheel, const FileIdentity& identity) {
    check_hash(wheel, identity);
    remember_size(wheel, identity.size);
    return read_wheel_metadata(kept_.path_of(identity.sha256), wheel.filename);
}

void RemoteFiles::check_hash(const pypi::IndexFile& file, const FileIdentity& actual) const {
    if (file.sha256 && *file.sha256 != actual.sha256) {
        kept_.remove(actual.sha256);
        throw hash_mismatch(file.url, *file.sha256, actual.sha256.hex(), "its source");
    }
}

void RemoteFiles::distrust(const Sha256& sha256) {
    cache_.forget(metadata_key(sha256));
    cache_.forget(size_key(sha256));
}

} // namespace lockstep::fetch
