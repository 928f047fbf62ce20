#pragma once

#include "fetch/files/reply_cache.hpp"
#include "packages/pypi/project_page.hpp"

#include <map>
#include <mutex>

namespace lockstep::fetch {

/// Learns the hash and size that a source left unsaid, by the cheapest means that the server
/// allows. A file that has to be downloaded for that is kept, by its hash, until an install takes
/// it.
class RemoteFiles {
public:
    RemoteFiles(const Cache& cache, Client& client, ReplyCache& replies)
        : cache_(cache), client_(client), replies_(replies) {}

    FileIdentity identity(const pypi::IndexFile& file);
    std::optional<std::uint64_t> ask_size(const Url& url);
    void remember_size(const pypi::IndexFile& file, std::uint64_t size);
    /// Drops what was learnt about a hash from a server that turned out to hold other bytes.
    void distrust(const Sha256& sha256);

    /// Sees to it that a remote file is kept, with its right bytes.
    FileIdentity keep(const pypi::IndexFile& file);
    /// The same from a reply that has turned out to be the whole file.
    FileIdentity keep(const pypi::IndexFile& file, Response& whole);
    FileIdentity keep(ByteStream& bytes);
    /// The file may be damaged: whoever reads it checks its hash.
    bool is_kept(const Sha256& sha256) const;
    bool is_kept_intact(const Sha256& sha256) const;
    Url kept_url(const Sha256& sha256) const { return Url(file_url(cache_.kept_file(sha256))); }
    void remove_kept(const Sha256& sha256) const;

private:
    FileIdentity download(const pypi::IndexFile& file, MaxAge max_age);
    FileIdentity take_in(const pypi::IndexFile& file, Response& response);
    std::optional<FileIdentity> taken_in(const Url& url);
    void check_hash(const pypi::IndexFile& file, const FileIdentity& actual) const;

    const Cache& cache_;
    Client& client_;
    ReplyCache& replies_;
    std::mutex mutex_;
    std::map<std::string, FileIdentity> taken_in_; ///< by URL: the files read whole in this run
};

/// For the METADATA of the wheel with this hash, or the METADATA file with it.
CacheKey metadata_key(const Sha256& sha256);

/// The statuses with which servers refuse a method or a kind of range that they do not know.
std::vector<int> range_refusals();

/// The failure of bytes from `url` that are not the file that `promiser` promised.
Error hash_mismatch(const Url& url, const Sha256& expected, const std::string& actual,
                    const std::string& promiser);

} // namespace lockstep::fetch
