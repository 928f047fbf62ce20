#pragma once

#include "base/io/files.hpp"
#include "fetch/http/client.hpp"

#include <functional>
#include <mutex>
#include <optional>

namespace lockstep::fetch {

/// A file being written, which is removed unless it is put in its place.
class DraftFile {
public:
    explicit DraftFile(const fs::path& folder);
    DraftFile(const DraftFile&) = delete;
    DraftFile& operator=(const DraftFile&) = delete;
    ~DraftFile();

    void write(std::string_view bytes);
    std::uint64_t size() const { return size_; }
    /// Renames it, and opens it to read. Nobody sees half of it.
    File publish(const fs::path& path);

private:
    File file_;
    std::uint64_t size_ = 0;
};

/// What was made of a reply.
struct CacheEntry {
    int status = 200;
    std::string payload;      ///< checked against a checksum
    std::optional<File> file; ///< starts with the entry's bulk, which its reader must check
    bool is_current = false;  ///< the source sent or confirmed it just now
};

/// How old an entry may be for the source not to be asked. Offline, any age will do.
enum class MaxAge {
    any,
    declared, ///< by the server, unless the user asked for a refresh
    none,
    damaged, ///< the entry is not even worth revalidating
};

/// Where an entry lies. `name` is hashed, and must hold no credentials.
struct CacheKey {
    std::string_view kind;
    std::string name;
};

/// Keeps what was made of replies, rather than the replies, so that a warm run parses little.
/// Entries appear by rename and need no lock; a damaged one reads as absent.
class ReplyCache {
public:
    /// Gives an entry's payload. `bulk` makes a file for data that should not stay in memory.
    using Digest = std::function<std::string(Response&, const std::function<DraftFile&()>& bulk)>;

    ReplyCache(fs::path folder, Client& client, bool refresh, Reporter& reporter);

    /// A tolerated status is remembered like any reply, with an empty payload and no `digest`.
    CacheEntry fetch(const CacheKey& key, Request request, MaxAge max_age, const Digest& digest);
    /// What `fetch` would give without a request, if anything.
    std::optional<CacheEntry> find(const CacheKey& key, MaxAge max_age = MaxAge::any) const;
    /// The seconds since an entry was written or expired, without reading it; nothing if absent.
    std::optional<std::int64_t> age(const CacheKey& key) const;
    /// A guess, without reading it, at whether an entry will serve without a request.
    bool is_fresh(const CacheKey& key) const { return !refresh_ && age(key).value_or(0) < 0; }
    /// Stores an entry that was learnt in another way. Failing to write it is no error.
    void remember(const CacheKey& key, const std::string& payload,
                  const std::string& revalidation = {});
    void forget(const CacheKey& key) const;

    bool refreshes() const { return refresh_; }
    const fs::path& folder() const { return folder_; }
    /// Where drafts belong. The first call clears what killed runs left long ago.
    const fs::path& drafts_folder();

private:
    struct Stored;

    fs::path path_of(const CacheKey& key) const;
    std::optional<Stored> load(const fs::path& path) const;
    bool is_usable(const Stored& stored, MaxAge max_age) const;
    void store(const fs::path& path, Stored& stored, std::optional<DraftFile>& bulk);

    fs::path folder_;
    fs::path drafts_;
    Client& client_;
    bool refresh_;
    Reporter& reporter_;
    std::mutex drafts_mutex_;
    bool has_drafts_folder_ = false;
};

} // namespace lockstep::fetch
