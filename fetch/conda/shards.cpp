#include "fetch/conda/shards.hpp"

#include "base/error.hpp"

#include <fmt/format.h>

namespace lockstep::fetch {
namespace {

Url shard_index_url(const Url& subdir_url) {
    return subdir_url / "repodata_shards.msgpack.zst";
}

CacheKey shard_index_key(const Url& subdir_url) {
    return {ReplyKind::repodata, shard_index_url(subdir_url).without_access().reveal()};
}

/// A shard is named by its hash, so one entry serves every address and never expires.
CacheKey shard_key(const Sha256& hash, const std::string& name) {
    return {ReplyKind::shards, hash.hex() + " " + name};
}

/// Proxies answer in many ways for a file that they do not know. If the trouble is wider, the
/// request for the whole repodata meets it too, and reports it.
HttpRequest optional_request(Url url) {
    return {.url = std::move(url),
            .tolerated = {400, 401, 403, 404, 405, 406, 410, 415, 422, 500, 501, 502, 503, 504},
            .limit = limits::page,
            .may_be_html = true};
}

/// What `read` makes of the decompressed bytes; empty if they are damaged.
template <typename Read>
std::string read_compressed(std::string_view bytes, const Read& read) {
    try {
        MemoryStream compressed(bytes);
        DecompressedReply msgpack(compressed, "zstd", limits::page);
        return read(read_all(msgpack));
    } catch (const Error&) {
        return {};
    }
}

} // namespace

std::optional<Shards> Shards::open(Services& services, const Url& url, bool is_mirrored) {
    const HttpRequest request = optional_request(shard_index_url(url));
    const CacheKey key = shard_index_key(url);
    if (services.client.is_out_of_reach(request.url) && !services.replies.find(key)) {
        return std::nullopt;
    }
    CacheEntry entry =
        services.replies.fetch(key, request, MaxAge::declared, [](Response& response, const auto&) {
            return read_compressed(read_all(response), encode_shard_index);
        });
    if (entry.payload.empty() && (entry.is_found() || entry.status == 401 || entry.status >= 500)) {
        throw Error(ErrorCode::invalid_source, fmt::format("cannot read `{}`", request.url),
                    {entry.is_found() ? "it is damaged"
                                      : fmt::format("the server answered {}", entry.status),
                     "there is no `repodata.json` beside it to read instead"},
                    entry.status == 401 ? "check the login for this channel"
                                        : "try again later, or tell whoever keeps the channel");
    }
    if (entry.payload.empty()) {
        return std::nullopt;
    }
    ShardIndex index(std::move(entry.payload));
    Url folder = index.shards_base_url().empty() ? url : url.resolve(index.shards_base_url());
    // A mirror's copy of the index may still name the channel's own host.
    const bool is_elsewhere = folder.origin() != url.origin();
    if (is_elsewhere && (is_mirrored || folder.is_file())) {
        return std::nullopt;
    }
    return Shards(services, std::move(index), std::move(folder));
}

std::optional<Shards::Shard> Shards::read(const std::string& name) const {
    const auto hash = index_.find(name);
    if (!hash) {
        return Shard{"{}"};
    }
    const CacheKey key = shard_key(*hash, name);
    if (auto cached = services_->replies.find(key)) {
        return Shard{std::move(cached->payload)};
    }
    HttpRequest request = optional_request(folder_url_ / (hash->hex() + ".msgpack.zst"));
    request.is_checked = true;
    if (services_->client.is_out_of_reach(request.url)) {
        return std::nullopt;
    }
    std::string bytes;
    services_->client.fetch(request, [&](Response& response) {
        bytes = response.head().status < 300 ? read_all(response) : "";
    });
    const auto as_json = [&](std::string_view msgpack) {
        return shard_records_json(msgpack, name);
    };
    std::string json = Sha256::of(bytes) == *hash ? read_compressed(bytes, as_json) : "";
    if (json.empty()) {
        return std::nullopt;
    }
    services_->replies.remember(key, json);
    return Shard{std::move(json), !request.url.is_file()};
}

bool Shards::needs_request(const std::string& name) const {
    const auto hash = index_.find(name);
    return hash && !folder_url_.is_file() && !services_->replies.age(shard_key(*hash, name));
}

bool lacked_shards_lately(const ReplyCache& cache, const Url& url) {
    const CacheKey key = shard_index_key(url);
    const auto age = cache.age(key);
    constexpr std::int64_t week = std::int64_t{7} * 24 * 60 * 60;
    if (!age || *age > week || cache.refreshes()) {
        return false;
    }
    const auto entry = cache.find(key);
    return entry && entry->payload.empty() && entry->status < 500;
}

} // namespace lockstep::fetch
