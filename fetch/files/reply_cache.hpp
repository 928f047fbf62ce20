#pragma once

#include "base/io/atomic.hpp"
#include "cache/cache.hpp"
#include "fetch/http/client.hpp"

#include <functional>
#include <mutex>
#include <optional>

namespace lockstep::fetch {

/// What was made of a reply.
struct CacheEntry {
    int status = 200;
    std::string payload;      ///< checked against a checksum
    std::optional<File> file; ///< starts with the entry's bulk, which its reader must check
    bool is_current = false;  ///< the source sent or confirmed it just now

    bool is_found() const { return status < 300; }
};

/// How old an entry may be for the source not to be asked. Offline, any age will do.
enum class MaxAge {
    any,
    declared, ///< what the server declared; `none` if the user asked for a refresh
    none,
    damaged, ///< the entry is not even worth revalidating
};

/// For a OnceMap that holds one answer for each MaxAge.
inline std::string key_by_age(const std::string& name, MaxAge max_age) {
    return name + " " + std::to_string(static_cast<int>(max_age));
}

/// Where an entry lies. `name` is hashed, and must hold no credentials.
struct CacheKey {
    ReplyKind kind;
    std::string name;
};

/// Keeps what was made of replies, rather than the replies, so that a warm run parses little.
/// Entries appear by rename and need no lock; a damaged one reads as absent.
class ReplyCache {
public:
    /// Gives an entry's payload. `bulk` makes a file for data that should not stay in memory.
    using Reader = std::function<std::string(Response&, const std::function<AtomicFile&()>& bulk)>;

    ReplyCache(const Cache& cache, Client& client, bool refresh, Reporter& reporter)
        : cache_(cache), client_(client), refresh_(refresh), reporter_(reporter) {}

    /// A tolerated status is remembered like any reply, with an empty payload, unread. If
    /// `holds_secret` says so once the reply is read, only this user may read an entry without
    /// bulk.
    CacheEntry fetch(const CacheKey& key, HttpRequest request, MaxAge max_age, const Reader& read,
                     const std::function<bool()>& holds_secret = {});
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
    /// A new name for an AtomicFile. The first call clears what killed runs left long ago.
    fs::path new_draft();

private:
    struct Stored;

    fs::path path_of(const CacheKey& key) const;
    std::optional<Stored> load(const fs::path& path) const;
    bool is_usable(const Stored& stored, MaxAge max_age) const;
    void store(const fs::path& path, Stored& stored, std::optional<AtomicFile>& bulk);

    const Cache& cache_;
    Client& client_;
    bool refresh_;
    Reporter& reporter_;
    std::mutex drafts_mutex_;
    bool has_drafts_folder_ = false;
};

} // namespace lockstep::fetch
