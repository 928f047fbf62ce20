#include "deploy/fetching.hpp"

#include "base/error.hpp"
#include "base/os/workers.hpp"
#include "deploy/pack/archives.hpp"
#include "deploy/supply/needed.hpp"
#include "deploy/supply/relays.hpp"
#include "install/store/fetching.hpp"
#include "install/store/store.hpp"
#include "install/store/supply.hpp"

#include <algorithm>
#include <atomic>

namespace lockstep::deploy {
namespace {

constexpr std::size_t fetches_at_once = 8;

/// Prefers the archives on this machine, and keeps those that it has to download.
class ArchivingSources final : public RelayedSources {
public:
    ArchivingSources(const PackageSupply& supply, const LocalArchives& archives, bool keeps)
        : RelayedSources(supply.sources), cache_(supply.cache), archives_(archives), keeps_(keeps) {
    }

    void download(const FileRequest& request, DownloadObserver& observer) override {
        if (archives_.deliver(request.sha256, observer)) {
            return;
        }
        if (keeps_) {
            make_directories(cache_.drafts());
            AtomicFile copy(cache_.drafts() / unique_suffix());
            CopyingObserver copier(copy, observer);
            RelayedSources::download(request, copier);
            copy.commit(cache_.kept_file(request.sha256));
        } else {
            RelayedSources::download(request, observer);
        }
        ++packages_;
        bytes_ += request.size;
    }

    bool is_local(const FileRequest& request) override {
        return archives_.has(request.sha256) || RelayedSources::is_local(request);
    }

    void add_downloads_to(FetchSummary& summary) const {
        summary.downloaded_packages += packages_;
        summary.downloaded_bytes += bytes_;
    }

private:
    Cache cache_;
    const LocalArchives& archives_;
    bool keeps_;
    std::atomic<std::size_t> packages_ = 0;
    std::atomic<std::uint64_t> bytes_ = 0;
};

bool is_unpacked(const NeededPackage& need) {
    return Store(need.owner->supply.cache).load(need.file().hash().hex()) != nullptr;
}

/// The files that have to come from their sources.
std::vector<NeededPackage> files_to_download(const std::vector<NeededPackage>& files,
                                             const LocalArchives& local, Archives archives) {
    std::vector<char> is_wanted(files.size());
    parallel_for(files.size(), [&](std::size_t i) {
        is_wanted[i] = static_cast<char>(!local.has(files[i].file().hash()) &&
                                         (archives == Archives::all || !is_unpacked(files[i])));
    });
    std::vector<NeededPackage> wanted;
    for (std::size_t i = 0; i < files.size(); ++i) {
        if (is_wanted[i] != 0) {
            wanted.push_back(files[i]);
        }
    }
    return wanted;
}

void complete_archives(std::vector<NeededPackage> files, const LocalArchives& local,
                       const PackageSupply& supply) {
    std::erase_if(files, [&local](const auto& need) { return local.has(need.file().hash()); });
    const Progress progress(supply.reporter, "downloading", total_size(files),
                            Reporter::Unit::bytes);
    parallel_for(
        files.size(),
        [&](std::size_t i) {
            ProgressObserver observer(supply.reporter);
            supply.sources.download(file_request(*files[i].package), observer);
        },
        fetches_at_once);
}

void drop_damaged_archives(const std::vector<NeededPackage>& files, const Cache& cache) {
    parallel_for(files.size(), [&](std::size_t i) {
        const fs::path path = cache.kept_file(files[i].file().hash());
        if (path_exists(path) && Sha256::of_file(path) != files[i].file().hash()) {
            remove_tree(path);
        }
    });
}

void fetch_for(const SuppliedTarget& owner, std::vector<NeededPackage> files,
               const LocalArchives& local, Archives archives, FetchSummary& summary) {
    std::erase_if(files, [&owner](const NeededPackage& need) { return need.owner != &owner; });
    std::vector<const LockedPackage*> packages(files.size());
    std::ranges::transform(files, packages.begin(), &NeededPackage::package);
    ArchivingSources sources(owner.supply, local, archives != Archives::none);
    const PackageSupply supply{.cache = owner.supply.cache,
                               .sources = sources,
                               .offline = owner.supply.offline,
                               .reporter = owner.supply.reporter,
                               .variables = owner.supply.variables,
                               .no_build = true};
    store_packages(packages, owner.target.spec.name, supply);
    if (archives == Archives::all) {
        complete_archives(files, local, supply);
    }
    sources.add_downloads_to(summary);
}

} // namespace

FetchSummary fetch_targets(const std::vector<SuppliedTarget>& targets, Archives archives) {
    const Cache& cache = targets.front().supply.cache;
    const std::vector<NeededPackage> files = needed_packages(targets).files;
    const LocalArchives local(cache);
    if (archives == Archives::all) {
        drop_damaged_archives(files, cache);
    }
    if (targets.front().supply.offline) {
        require_reachable(sorted_by_name(files_to_download(files, local, archives)), "the cache",
                          "run this without `--offline` where there is a network, such as on a "
                          "login node that shares this cache");
    }
    FetchSummary summary{.packages = files.size()};
    for (const SuppliedTarget& owner : targets) {
        fetch_for(owner, files, local, archives, summary);
    }
    for (const NeededPackage& need : files) {
        summary.archive_bytes +=
            path_exists(cache.kept_file(need.file().hash())) ? need.file().size : 0;
    }
    return summary;
}

FetchSummary plan_fetch(const std::vector<SuppliedTarget>& targets, Archives archives) {
    const std::vector<NeededPackage> files = needed_packages(targets).files;
    const LocalArchives local(targets.front().supply.cache);
    const std::vector<NeededPackage> wanted = files_to_download(files, local, archives);
    return {.packages = files.size(),
            .downloaded_packages = wanted.size(),
            .downloaded_bytes = total_size(wanted)};
}

} // namespace lockstep::deploy
