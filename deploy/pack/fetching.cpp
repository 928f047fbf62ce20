#include "deploy/pack/fetching.hpp"

#include "base/error.hpp"
#include "base/os/workers.hpp"
#include "deploy/pack/archives.hpp"
#include "deploy/pack/needs.hpp"
#include "deploy/pack/sources.hpp"
#include "fetch/reply_cache.hpp"
#include "install/store/fetching.hpp"
#include "install/store/progress.hpp"
#include "install/store/store.hpp"
#include "install/store/supply.hpp"

#include <algorithm>
#include <atomic>

namespace lockstep::deploy {
namespace {

constexpr std::size_t fetches_at_once = 8;

/// Copies a download into a draft on its way to `next`.
class ArchiveCopier final : public DownloadObserver {
public:
    ArchiveCopier(fs::path drafts, DownloadObserver& next)
        : drafts_(std::move(drafts)), next_(next) {
        make_directories(drafts_);
        draft_ = std::make_unique<fetch::DraftFile>(drafts_);
    }

    void received(std::string_view bytes) override {
        draft_->write(bytes);
        next_.received(bytes);
    }

    void restarted() override {
        draft_ = std::make_unique<fetch::DraftFile>(drafts_);
        next_.restarted();
    }

    void publish(const fs::path& path) { draft_->publish(path); }

private:
    fs::path drafts_;
    DownloadObserver& next_;
    std::unique_ptr<fetch::DraftFile> draft_;
};

/// Wants nothing of a download but its progress.
class ProgressObserver final : public DownloadObserver {
public:
    explicit ProgressObserver(Reporter& reporter) : progress_(reporter) {}
    void received(std::string_view bytes) override { progress_.add(bytes.size()); }
    void restarted() override { progress_.restart(); }

private:
    TransferProgress progress_;
};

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
            ArchiveCopier copier(cache_.drafts(), observer);
            RelayedSources::download(request, copier);
            copier.publish(cache_.kept_file(request.sha256));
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

bool is_unpacked(const Need& need) {
    return Store(need.owner->supply.cache).load(need.file().hash().hex()) != nullptr;
}

/// The files that have to come from their sources.
std::vector<Need> files_to_download(const std::vector<Need>& files, const LocalArchives& local,
                                    Archives archives) {
    std::vector<char> is_wanted(files.size());
    parallel_for(files.size(), [&](std::size_t i) {
        is_wanted[i] = static_cast<char>(!local.has(files[i].file().hash()) &&
                                         (archives == Archives::all || !is_unpacked(files[i])));
    });
    std::vector<Need> wanted;
    for (std::size_t i = 0; i < files.size(); ++i) {
        if (is_wanted[i] != 0) {
            wanted.push_back(files[i]);
        }
    }
    return wanted;
}

void complete_archives(std::vector<const LockedPackage*> packages, const LocalArchives& local,
                       const PackageSupply& supply) {
    std::erase_if(packages,
                  [&local](const auto* package) { return local.has(package->file()->hash()); });
    std::uint64_t bytes = 0;
    for (const LockedPackage* package : packages) {
        bytes += package->file()->size;
    }
    const Progress progress(supply.reporter, "downloading", bytes, Reporter::Unit::bytes);
    parallel_for(
        packages.size(),
        [&](std::size_t i) {
            ProgressObserver observer(supply.reporter);
            supply.sources.download(file_request(*packages[i]), observer);
        },
        fetches_at_once);
}

void drop_damaged_archives(const std::vector<Need>& files, const Cache& cache) {
    parallel_for(files.size(), [&](std::size_t i) {
        const fs::path path = cache.kept_file(files[i].file().hash());
        if (std::error_code absent;
            fs::exists(path, absent) && Sha256::of_file(path) != files[i].file().hash()) {
            remove_tree(path);
        }
    });
}

void fetch_for(const PackedTarget& owner, const std::vector<Need>& files,
               const LocalArchives& local, Archives archives, FetchSummary& summary) {
    std::vector<const LockedPackage*> packages;
    for (const Need& need : files) {
        if (need.owner == &owner) {
            packages.push_back(need.package);
        }
    }
    ArchivingSources sources(owner.supply, local, archives != Archives::none);
    const PackageSupply supply{.cache = owner.supply.cache,
                               .sources = sources,
                               .offline = owner.supply.offline,
                               .reporter = owner.supply.reporter,
                               .variables = owner.supply.variables,
                               .no_build = true};
    store_packages(packages, owner.target.spec.name, supply);
    if (archives == Archives::all) {
        complete_archives(packages, local, supply);
    }
    sources.add_downloads_to(summary);
}

} // namespace

FetchSummary fetch_targets(const std::vector<PackedTarget>& targets, Archives archives) {
    const Cache& cache = targets.front().supply.cache;
    const std::vector<Need> files = needs_of(targets).files;
    const LocalArchives local(cache);
    if (archives == Archives::all) {
        drop_damaged_archives(files, cache);
    }
    if (targets.front().supply.offline) {
        require_reachable(files_to_download(files, local, archives),
                          "run this without `--offline` where there is a network, such as on a "
                          "login node that shares this cache");
    }
    FetchSummary summary{.packages = files.size()};
    for (const PackedTarget& owner : targets) {
        fetch_for(owner, files, local, archives, summary);
    }
    for (const Need& need : files) {
        std::error_code absent;
        const bool is_kept = fs::exists(cache.kept_file(need.file().hash()), absent);
        summary.archive_bytes += is_kept ? need.file().size : 0;
    }
    return summary;
}

FetchSummary plan_fetch(const std::vector<PackedTarget>& targets, Archives archives) {
    const std::vector<Need> files = needs_of(targets).files;
    const LocalArchives local(targets.front().supply.cache);
    FetchSummary summary{.packages = files.size()};
    for (const Need& need : files_to_download(files, local, archives)) {
        ++summary.downloaded_packages;
        summary.downloaded_bytes += need.file().size;
    }
    return summary;
}

} // namespace lockstep::deploy
