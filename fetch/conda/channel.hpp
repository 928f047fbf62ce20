#pragma once

#include "fetch/addresses.hpp"
#include "fetch/conda/repodata_index.hpp"
#include "fetch/download.hpp"
#include "fetch/once_map.hpp"

namespace lockstep::fetch {

/// Records are asked for by subdir and name alone, which is all that sharded repodata offers too.
class Channel final : public CondaChannel {
public:
    /// `address` is without credentials.
    Channel(const Services& services, std::string name, Address address)
        : services_(services), name_(std::move(name)), address_(std::move(address)) {}

    void prefetch_records(const std::string& subdir, const std::string& name) override;
    std::span<const conda::Record> records(const std::string& subdir,
                                           const std::string& name) override;
    std::vector<std::string> names(const std::string& subdir) override;
    FileIdentity identity(const conda::Record& record) override;

    void deliver(Download& download);
    bool is_local() const;

private:
    const RepodataIndex& index(const std::string& subdir);
    RepodataIndex load_index(const std::string& subdir, MaxAge max_age);
    CacheEntry fetch_repodata(const std::string& url, std::vector<int> absent, MaxAge max_age);
    std::string records_json(const std::string& subdir, const std::string& name);
    std::string subdir_url(const std::string& subdir) const;
    /// Where repodata says that a file is.
    std::string listed_url(const std::string& subdir, const std::string& filename);

    const Services& services_;
    std::string name_;
    Address address_;
    OnceMap<RepodataIndex> indexes_;
    OnceMap<RepodataIndex> mended_indexes_;
    OnceMap<std::vector<conda::Record>> records_;
    OnceMap<FileIdentity> identities_;
};

} // namespace lockstep::fetch
