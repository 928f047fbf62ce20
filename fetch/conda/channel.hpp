#pragma once

#include "fetch/conda/repodata_index.hpp"
#include "fetch/conda/shards.hpp"
#include "fetch/config/addresses.hpp"
#include "fetch/files/download.hpp"
#include "fetch/files/once_map.hpp"
#include "packages/sources.hpp"

#include <set>

namespace lockstep::fetch {

/// Reads a subdir's shards where it has them, and otherwise its whole repodata.
class Channel final : public CondaChannel {
public:
    /// `address` is without credentials.
    Channel(Services& services, std::string name, Address address)
        : services_(services), name_(std::move(name)), address_(std::move(address)) {}

    void prefetch_records(const std::string& subdir, const std::string& name) override;
    std::span<const conda::Record> records(const std::string& subdir,
                                           const std::string& name) override;
    std::span<const conda::Record> records_in_full(const std::string& subdir,
                                                   const std::string& name) override;
    bool has_removed(const std::string& subdir, const std::string& name,
                     const std::string& filename) override;
    std::vector<std::string> names(const std::string& subdir) override;
    FileIdentity identity(const conda::Record& record) override;

    void deliver(Download& download);
    bool is_local() const { return address_.url.is_file(); }

private:
    /// Null if the subdir is read whole.
    const Shards* shards(const std::string& subdir);
    bool has_whole_repodata(const std::string& subdir);
    void prefetch_needs(std::span<const conda::Record> records);
    const RepodataIndex& index(const std::string& subdir, MaxAge max_age = MaxAge::declared);
    RepodataIndex load_index(const std::string& subdir, MaxAge max_age);
    CacheEntry fetch_repodata(const Url& url, std::vector<int> absent, MaxAge max_age);
    std::string records_json(const std::string& subdir, const std::string& name);
    /// The same beside a shard, and so empty where the channel has shards alone, or offline.
    std::string records_json_if_any(const std::string& subdir, const std::string& name);
    std::vector<conda::Record> parse(std::string json, const std::string& subdir,
                                     const std::string& name) const;
    Url subdir_url(const std::string& subdir) const;
    /// Where repodata says that a file is.
    Url listed_url(const std::string& subdir, const std::string& filename);

    Services& services_;
    std::string name_;
    Address address_;
    std::mutex mutex_;
    std::set<std::string> subdirs_; ///< those that were asked about
    OnceMap<std::optional<Shards>> shards_;
    OnceMap<RepodataIndex> indexes_;
    OnceMap<std::vector<conda::Record>> records_;
    OnceMap<std::vector<conda::Record>> records_in_full_; ///< empty where `records_` serves
    OnceMap<bool> requests_; ///< the shards that were left to a thread that may wait
    OnceMap<FileIdentity> identities_;
};

} // namespace lockstep::fetch
