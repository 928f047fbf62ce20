#pragma once

#include "fetch/files/reply_cache.hpp"

#include <optional>
#include <string>
#include <vector>

namespace lockstep::fetch {

/// Regroups repodata by package name into compressed chunks, which it writes to `chunks`, and
/// returns the table that finds them. Memory does not grow with the size of the records.
std::string build_repodata_index(ByteStream& json, AtomicFile& chunks);

struct IndexRow;

/// One subdir's records by name, read from a cache entry that `build_repodata_index` made. Chunks
/// are read rather than mapped: on NFS a mapped file that another host replaces ends the process.
class RepodataIndex {
public:
    /// An empty subdir.
    RepodataIndex() = default;
    explicit RepodataIndex(CacheEntry entry);

    bool exists() const { return !entry_.payload.empty(); }
    /// Sorted.
    std::vector<std::string> names() const;
    /// What `parse_records` reads. Nothing if the file is damaged.
    std::optional<std::string> records_json(std::string_view name) const;
    /// Where the subdir's files are according to CEP 15, or "".
    const std::string& base_url() const { return base_url_; }

private:
    IndexRow row(std::size_t number) const;
    std::string_view name_of(const IndexRow& row) const;
    bool append_chunk(const IndexRow& row, std::string& json) const;

    CacheEntry entry_;
    std::string base_url_;
    std::uint32_t row_count_ = 0;
    std::size_t rows_offset_ = 0;
    std::size_t names_offset_ = 0;
};

} // namespace lockstep::fetch
