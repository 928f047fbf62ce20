#pragma once

#include "deploy/pack/reader.hpp"
#include "deploy/supply/needed.hpp"

#include <atomic>
#include <list>

namespace lockstep::deploy {

/// The packages' files that this machine has as they were downloaded: those that the cache keeps,
/// those in the packs that were written with it and are still in their places, and those of shared
/// caches.
class LocalArchives {
public:
    /// `also` names one more file that may be a pack.
    LocalArchives(Cache cache, Reporter& reporter, const fs::path& also = {});

    /// Leaves the shared caches aside.
    bool has(const Sha256& sha256) const;
    /// Those of `files` that are in none of these places.
    std::vector<NeededPackage> lacking(std::vector<NeededPackage> files) const;

    /// Hands `observer` a sound copy from this machine, or else downloads the file. With `keep`,
    /// the cache then keeps a download or a shared cache's copy. May be called from many threads.
    void obtain(PackageSources& sources, const FileRequest& request, DownloadObserver& observer,
                bool keep = false);
    void obtain(const NeededPackage& need, DownloadObserver& observer, bool keep = false) {
        obtain(need.owner->supply.sources, file_request(*need.package), observer, keep);
    }
    std::size_t downloaded_files() const { return downloaded_files_; }
    std::uint64_t downloaded_bytes() const { return downloaded_bytes_; }

private:
    /// False if no copy has the right bytes; `observer` has then been told to start again.
    bool deliver(const Sha256& sha256, DownloadObserver& observer) const;
    /// Likewise.
    bool deliver_shared(const FileRequest& request, DownloadObserver& observer) const;

    Cache cache_;
    Reporter& reporter_;
    std::list<Pack> packs_;
    std::atomic<std::size_t> downloaded_files_ = 0;
    std::atomic<std::uint64_t> downloaded_bytes_ = 0;
};

/// Lets later packs take files from this one. Does nothing if the cache cannot be written.
void remember_pack(const Cache& cache, const fs::path& pack, Reporter& reporter);

} // namespace lockstep::deploy
