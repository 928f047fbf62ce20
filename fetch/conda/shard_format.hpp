#pragma once

#include "base/io/sha256.hpp"

#include <optional>
#include <string>
#include <vector>

namespace lockstep::fetch {

// Sharded repodata (CEP 16): an index of package names, and a file of records for each. Both
// readers take decompressed MessagePack, and throw Error with the code `invalid_source`.

/// Gives the table that ShardIndex reads.
std::string encode_shard_index(std::string_view msgpack);

/// Gives what `parse_records` reads, with only the records of `name`.
std::string shard_records_json(std::string_view msgpack, std::string_view name);

class ShardIndex {
public:
    explicit ShardIndex(std::string table);

    /// Both as written: absolute, or relative to the index.
    const std::string& base_url() const { return base_url_; }
    const std::string& shards_base_url() const { return shards_base_url_; }

    /// The hash of a package's shard, which is also its name.
    std::optional<Sha256> find(std::string_view name) const;
    /// Sorted.
    std::vector<std::string> names() const;

private:
    std::string_view entry(std::size_t number) const;

    std::string table_;
    std::string base_url_;
    std::string shards_base_url_;
    std::uint32_t count_ = 0;
    std::size_t offsets_start_ = 0;
};

} // namespace lockstep::fetch
