#pragma once

#include "deploy/pack/reader.hpp"
#include "fetch/fetcher.hpp"

#include <list>

namespace lockstep::deploy {

/// The packages' files that this machine has as they were downloaded: those that the cache keeps,
/// and those in the packs that were written with it and are still in their places.
class LocalArchives {
public:
    /// `also` names one more file that may be a pack.
    explicit LocalArchives(Cache cache, const fs::path& also = {});

    bool has(const Sha256& sha256) const;
    /// False if no copy has the right bytes; `observer` has then been told to start again.
    bool deliver(const Sha256& sha256, DownloadObserver& observer) const;

private:
    Cache cache_;
    std::list<Pack> packs_;
};

/// Lets later packs take files from this one. Does nothing if the cache cannot be written.
void remember_pack(const Cache& cache, const fs::path& pack, Reporter& reporter);

} // namespace lockstep::deploy
