#pragma once

#include "fetch/conda/shard_format.hpp"
#include "fetch/files/services.hpp"

namespace lockstep::fetch {

/// One subdir's sharded repodata (CEP 16). Whatever it cannot give is read from the whole repodata.
class Shards {
public:
    /// Nothing if the subdir has no index that may be used. Throws Error with the code
    /// `invalid_source` if the server failed to say, or sent a damaged one. `url` ends with a
    /// slash.
    static std::optional<Shards> open(Services& services, const Url& url, bool is_mirrored);

    const ShardIndex& index() const { return index_; }

    struct Shard {
        std::string json; ///< what `parse_records` reads
        bool was_downloaded = false;
    };
    /// Nothing if the shard is missing or damaged, or is not cached while offline.
    std::optional<Shard> read(const std::string& name) const;
    /// Whether `read` would wait for a reply.
    bool needs_request(const std::string& name) const;

private:
    Shards(Services& services, ShardIndex index, Url folder_url)
        : services_(&services), index_(std::move(index)), folder_url_(std::move(folder_url)) {}

    Services* services_;
    ShardIndex index_;
    Url folder_url_; ///< of the shards
};

/// Whether the subdir answered within the last week that it has no shards. Asking each time would
/// cost every lock a round trip.
bool lacked_shards_lately(const ReplyCache& cache, const Url& url);

} // namespace lockstep::fetch
