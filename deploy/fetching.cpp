#include "deploy/fetching.hpp"

#include "base/lists.hpp"
#include "deploy/pack/archives.hpp"
#include "deploy/supply/relays.hpp"
#include "install/store/fetching.hpp"

#include <algorithm>

namespace lockstep::deploy {
namespace {

/// Gives the store this machine's archives before it downloads anything.
class ArchivingSources final : public RelayedSources {
public:
    ArchivingSources(PackageSources& usual, LocalArchives& local, bool keeps)
        : RelayedSources(usual), local_(local), keeps_(keeps) {}

    void download(const FileRequest& request, DownloadObserver& observer) override {
        local_.obtain(inner(), request, observer, keeps_);
    }
    bool is_local(const FileRequest& request) override {
        return local_.has(request.sha256) || inner().is_local(request);
    }

private:
    LocalArchives& local_;
    bool keeps_;
};

void complete_archives(const std::vector<NeededPackage>& files, LocalArchives& local,
                       Reporter& reporter) {
    const Progress progress(reporter, "downloading", total_size(files), Reporter::Unit::bytes);
    const auto download = [&](std::size_t i) {
        ProgressObserver observer(reporter);
        local.obtain(files[i], observer, true);
    };
    parallel_for(files.size(), download, downloads_at_once);
}

void drop_damaged_archives(const std::vector<NeededPackage>& files, const Cache& cache) {
    parallel_for(files.size(), [&](std::size_t i) {
        const fs::path path = cache.kept_file(files[i].file().hash());
        if (path_exists(path) && Sha256::of_file(path) != files[i].file().hash()) {
            remove_tree(path);
        }
    });
}

void fetch_for(const SuppliedTarget& owner, std::vector<NeededPackage> files, LocalArchives& local,
               Archives archives) {
    std::erase_if(files, [&owner](const NeededPackage& need) { return need.owner != &owner; });
    ArchivingSources sources(owner.supply.sources, local, archives != Archives::none);
    const PackageSupply supply{.cache = owner.supply.cache,
                               .sources = sources,
                               .offline = owner.supply.offline,
                               .reporter = owner.supply.reporter,
                               .variables = owner.supply.variables,
                               .no_build = true};
    if (archives != Archives::only) {
        // `files` has each archive once, but the store keeps a package and a libm from it apart.
        store_packages(locked_files(owner.target), owner.target.spec.name, supply);
    }
    if (archives >= Archives::all) {
        std::erase_if(files, [&local](const auto& need) { return local.has(need.file().hash()); });
        complete_archives(files, local, supply.reporter);
    }
}

} // namespace

FetchSummary fetch_targets(const std::vector<SuppliedTarget>& targets, Archives archives,
                           bool dry_run) {
    const Cache& cache = targets.front().supply.cache;
    const std::vector<NeededPackage> files = needed_packages(targets).files;
    LocalArchives local(cache, targets.front().supply.reporter);
    const auto must_download = [&](const NeededPackage& need) {
        return !local.lacking({need}).empty() &&
               (archives >= Archives::all || !uncached_files(cache, {need.package}).empty());
    };
    if (dry_run) {
        const std::vector<NeededPackage> wanted = parallel_filter(files, must_download);
        return {files.size(), wanted.size(), total_size(wanted)};
    }
    if (archives >= Archives::all) {
        drop_damaged_archives(files, cache);
    }
    if (targets.front().supply.offline) {
        require_reachable(sorted_by_name(parallel_filter(files, must_download)), "the cache",
                          "run this without `--offline` where there is a network, such as on a "
                          "login node that shares this cache");
    }
    for (const SuppliedTarget& owner : targets) {
        fetch_for(owner, files, local, archives);
    }
    FetchSummary summary{files.size(), local.downloaded_files(), local.downloaded_bytes()};
    for (const NeededPackage& need : files) {
        summary.archive_bytes +=
            path_exists(cache.kept_file(need.file().hash())) ? need.file().size : 0;
    }
    return summary;
}

} // namespace lockstep::deploy
