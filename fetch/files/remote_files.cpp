#include "fetch/files/remote_files.hpp"

#include "base/archive/zip.hpp"
#include "base/io/binary.hpp"
#include "fetch/http/headers.hpp"

#include <fmt/format.h>

namespace lockstep::fetch {
namespace {

CacheKey size_key(const Sha256& sha256) {
    return {ReplyKind::sizes, sha256.hex()};
}

CacheKey identity_key(const Url& url) {
    return {ReplyKind::hashes, url.without_login().reveal()};
}

/// Where no hash tells a file from a notice or from half of it, a zip file's directory does.
bool may_be_whole(std::string_view filename, const fs::path& path) {
    if (!filename.ends_with(".whl") && !filename.ends_with(".conda") &&
        !filename.ends_with(".zip")) {
        return true;
    }
    try {
        read_zip_directory(FileBytes(path));
        return true;
    } catch (const Error& error) {
        if (error.code() != ErrorCode::invalid_source) {
            throw;
        }
        return false;
    }
}

template <typename Value>
std::string as_payload(const Value& value) {
    Encoder payload;
    payload.fixed(value);
    return std::move(payload).take();
}

} // namespace

CacheKey metadata_key(const Sha256& sha256) {
    return {ReplyKind::metadata, sha256.hex()};
}

std::vector<int> range_refusals() {
    return {400, 403, 405, 416, 501};
}

Error hash_mismatch(const Url& url, const Sha256& expected, const std::string& actual,
                    const std::string& promiser) {
    return {ErrorCode::hash_mismatch,
            fmt::format("`{}` does not have the SHA-256 hash that {} gives", url, promiser),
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
    const auto known = file.url.is_file() ? std::nullopt : replies_.find(size_key(*file.sha256));
    if (known) {
        return {*file.sha256, Decoder(known->payload).fixed<std::uint64_t>()};
    }
    const auto told = ask_size(file.url);
    const std::uint64_t size = told ? *told : download(file, MaxAge::none).size;
    remember_size(file, size);
    return {*file.sha256, size};
}

std::optional<std::uint64_t> RemoteFiles::ask_size(const Url& url) {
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
        client_.fetch({.url = url, .range = "bytes=0-0", .tolerated = range_refusals()}, note_size);
    }
    return size;
}

void RemoteFiles::remember_size(const pypi::IndexFile& file, std::uint64_t size) {
    if (file.sha256 && !file.size && !file.url.is_file()) {
        replies_.remember(size_key(*file.sha256), as_payload(size));
    }
}

FileIdentity RemoteFiles::download(const pypi::IndexFile& file, MaxAge max_age) {
    auto identity = max_age == MaxAge::damaged ? std::nullopt : taken_in(file.url);
    if (!identity) {
        const auto entry = replies_.fetch(
            identity_key(file.url),
            {.url = file.url, .bulk = true, .is_checked = file.sha256.has_value()}, max_age,
            [&](Response& response, const auto&) { return as_payload(take_in(file, response)); });
        identity = Decoder(entry.payload).fixed<FileIdentity>();
    }
    check_hash(file, *identity);
    return *identity;
}

FileIdentity RemoteFiles::take_in(const pypi::IndexFile& file, Response& response) {
    const auto identity = file.url.is_file() ? identify(response) : keep(response);
    if (!file.sha256 && !file.url.is_file() &&
        !may_be_whole(file.filename, cache_.kept_file(identity.sha256))) {
        remove_kept(identity.sha256);
        throw unusable_reply("the reply is not a whole archive");
    }
    const std::lock_guard lock(mutex_);
    return taken_in_[file.url.reveal()] = identity;
}

std::optional<FileIdentity> RemoteFiles::taken_in(const Url& url) {
    const std::lock_guard lock(mutex_);
    const auto found = taken_in_.find(url.reveal());
    return found == taken_in_.end() ? std::nullopt : std::optional(found->second);
}

FileIdentity RemoteFiles::keep(const pypi::IndexFile& file) {
    FileIdentity identity = download(file, MaxAge::none);
    if (!is_kept_intact(identity.sha256)) {
        identity = download(file, MaxAge::damaged);
    }
    remember_size(file, identity.size);
    return identity;
}

FileIdentity RemoteFiles::keep(const pypi::IndexFile& file, Response& whole) {
    const FileIdentity identity = take_in(file, whole);
    if (!file.sha256) {
        replies_.remember(identity_key(file.url), as_payload(identity),
                          revalidation_header(whole.head()));
    }
    check_hash(file, identity);
    remember_size(file, identity.size);
    return identity;
}

FileIdentity RemoteFiles::keep(ByteStream& bytes) {
    AtomicFile draft(replies_.new_draft());
    const auto identity = identify(bytes, [&draft](std::string_view piece) { draft.write(piece); });
    draft.commit(cache_.kept_file(identity.sha256));
    return identity;
}

bool RemoteFiles::is_kept(const Sha256& sha256) const {
    return path_exists(cache_.kept_file(sha256));
}

bool RemoteFiles::is_kept_intact(const Sha256& sha256) const {
    return is_kept(sha256) && Sha256::of_file(cache_.kept_file(sha256)) == sha256;
}

void RemoteFiles::remove_kept(const Sha256& sha256) const {
    std::error_code ignored;
    fs::remove(cache_.kept_file(sha256), ignored);
}

void RemoteFiles::check_hash(const pypi::IndexFile& file, const FileIdentity& actual) const {
    if (file.sha256 && *file.sha256 != actual.sha256) {
        remove_kept(actual.sha256);
        throw hash_mismatch(file.url, *file.sha256, actual.sha256.hex(), "its source");
    }
}

void RemoteFiles::distrust(const Sha256& sha256) {
    replies_.forget(metadata_key(sha256));
    replies_.forget(size_key(sha256));
}

} // namespace lockstep::fetch
