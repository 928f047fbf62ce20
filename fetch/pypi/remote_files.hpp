#pragma once

#include "fetch/kept_files.hpp"

#include <map>
#include <mutex>

namespace lockstep::fetch {

/// Learns what an index left unsaid about a file, by the cheapest means that the server allows.
class RemoteFiles {
public:
    RemoteFiles(Client& client, ReplyCache& cache, KeptFiles& kept)
        : client_(client), cache_(cache), kept_(kept) {}

    FileIdentity identity(const pypi::IndexFile& file);
    /// The headers of a wheel's METADATA.
    std::string metadata(const pypi::IndexFile& wheel);
    /// Drops what was learnt about a hash from a server that turned out to hold other bytes.
    void distrust(const Sha256& sha256);
    /// Whether the cache seems to have it.
    bool has_metadata(const pypi::IndexFile& wheel) const;

private:
    std::optional<std::string> published_metadata(const pypi::IndexFile& wheel);
    std::optional<std::string> ranged_metadata(const pypi::IndexFile& wheel,
                                               std::optional<std::uint64_t> size);
    std::optional<std::string> learn_metadata(const std::optional<Sha256>& hash,
                                              const Request& request,
                                              const std::function<std::string(Response&)>& read);
    std::string metadata_from_tail(const pypi::IndexFile& wheel, Response& tail);
    std::string downloaded_metadata(const pypi::IndexFile& wheel);
    std::string kept_metadata(const pypi::IndexFile& wheel, const FileIdentity& identity);
    std::optional<std::uint64_t> ask_size(const std::string& url);
    FileIdentity download(const pypi::IndexFile& file, MaxAge max_age);
    FileIdentity take_in(const std::string& url, Response& response);
    std::optional<FileIdentity> taken_in(const std::string& url);
    void check_hash(const pypi::IndexFile& file, const FileIdentity& actual) const;
    void remember_size(const pypi::IndexFile& file, std::uint64_t size);

    Client& client_;
    ReplyCache& cache_;
    KeptFiles& kept_;
    std::mutex mutex_;
    std::map<std::string, FileIdentity> taken_in_; ///< by URL: the files read whole in this run
};

/// The failure of bytes from `url` that are not the file that `promiser` promised.
Error hash_mismatch(const std::string& url, const Sha256& expected, const std::string& actual,
                    const std::string& promiser);

} // namespace lockstep::fetch
