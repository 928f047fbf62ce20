#include "fetch/conda/shards.hpp"

#include "base/secrets.hpp"
#include "base/url.hpp"
#include "fetch/http/memory_stream.hpp"
#include "fetch/http/urls.hpp"

namespace lockstep::fetch {
namespace {

std::string shard_index_url(const std::string& subdir_url) {
    return url_below(subdir_url, "repodata_shards.msgpack.zst");
}

CacheKey shard_index_key(const std::string& subdir_url) {
    return {"repodata", without_any_login(shard_index_url(subdir_url))};
}

/// A shard is named by its hash, so one entry serves every address and never expires.
CacheKey shard_key(const Sha256& hash, const std::string& name) {
    return {"shards", hash.hex() + " " + name};
}

/// Proxies answer in many ways for a file that they do not know. If the trouble is wider, the
/// request for the whole repodata meets it too, and reports it.
Request optional_request(std::string url) {
    return {.url = std::move(url),
            .tolerated = {400, 401, 403, 404, 405, 406, 410, 415, 422, 500, 501, 502, 503, 504},
            .limit = limits::page,
            .may_be_html = true};
}

/// What `read` makes of the decompressed bytes; empty if they are damaged.
template <typename Read>
std::string read_packed(std::string_view bytes, const Read& read) {
    try {
        MemoryStream packed(bytes);
        return read(read_all(*decompressing(packed, "zstd", limits::page)));
    } catch (const Error&) {
        return {};
    }
}

} // namespace

std::optional<Shards> Shards::open(const Services& services, const std::string& url,
                                   bool is_mirrored) {
    const Request request = optional_request(shard_index_url(url));
    const CacheKey key = shard_index_key(url);
    if (services.client.is_out_of_reach(request.url) && !services.cache.find(key)) {
        return std::nullopt;
    }
    CacheEntry entry =
        services.cache.fetch(key, request, MaxAge::declared, [](Response& response, const auto&) {
            return read_packed(read_all(response), pack_shard_index);
        });
    if (entry.payload.empty()) {
        return std::nullopt;
    }
    ShardIndex index(std::move(entry.payload));
    std::string folder =
        index.shards_base_url().empty() ? url : resolve_url(url, index.shards_base_url());
    // A mirror's copy of the index may still name the channel's own host.
    const bool is_elsewhere = UrlParts::of(folder).origin() != UrlParts::of(url).origin();
    if (is_elsewhere && (is_mirrored || is_file_url(folder))) {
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
    if (auto cached = services_->cache.find(key)) {
        return Shard{std::move(cached->payload)};
    }
    Request request = optional_request(url_below(folder_url_, hash->hex() + ".msgpack.zst"));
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
    std::string json = Sha256::of(bytes) == *hash ? read_packed(bytes, as_json) : "";
    if (json.empty()) {
        return std::nullopt;
    }
    services_->cache.remember(key, json);
    return Shard{std::move(json), !is_file_url(request.url)};
}

bool Shards::needs_request(const std::string& name) const {
    const auto hash = index_.find(name);
    return hash && !is_file_url(folder_url_) && !services_->cache.age(shard_key(*hash, name));
}

bool lacked_shards_lately(const ReplyCache& cache, const std::string& url) {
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
