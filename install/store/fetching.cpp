#include "install/store/fetching.hpp"

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/os/file_system.hpp"
#include "base/os/threads.hpp"
#include "base/text.hpp"
#include "install/store/maintenance.hpp"
#include "install/store/spool.hpp"
#include "install/store/store.hpp"
#include "install/store/unpack.hpp"

#include <algorithm>
#include <atomic>
#include <fmt/format.h>
#include <future>

namespace lockstep {
namespace {

/// A smaller archive is unpacked once it is whole, which spares a thread.
constexpr std::uint64_t least_followed_size = 1'000'000;

std::size_t parallel_downloads() {
    return std::clamp<std::size_t>(usable_cores(), 8, 12);
}

/// Counts a download's progress, and ends it when asked to.
class Watcher final : public DownloadObserver {
public:
    Watcher(Spool& spool, Reporter& reporter, const std::atomic<bool>& stopped)
        : spool_(spool), progress_(reporter), stopped_(stopped) {}

    void received(std::string_view bytes) override {
        if (stopped_ || cancelled_) {
            throw Interrupted();
        }
        spool_.received(bytes);
        progress_.add(bytes.size());
    }

    void restarted() override {
        progress_.restart();
        spool_.restarted();
    }

    void cancel() { cancelled_ = true; }

private:
    Spool& spool_;
    TransferProgress progress_;
    const std::atomic<bool>& stopped_;
    std::atomic<bool> cancelled_ = false;
};

/// Fetches packages into the store, from many threads.
class Supplier {
public:
    Supplier(const Store& store, const PackageSupply& supply) : store_(store), supply_(supply) {}

    /// Null if another package has failed; `rethrow` then throws that failure.
    SharedContents obtain(const LockedPackage& package) {
        const CancellationScope scope(hopeless_);
        try {
            return stopped_ ? nullptr : obtain_locked(package);
        } catch (const Error& error) {
            stop(error.code() != ErrorCode::no_space);
        } catch (...) {
            stop(true);
        }
        return nullptr;
    }

    void rethrow() const {
        if (failure_) {
            std::rethrow_exception(failure_);
        }
    }

    std::size_t downloaded_packages() const { return packages_; }
    std::uint64_t downloaded_bytes() const { return bytes_; }

private:
    /// Keeps the failure being handled if it is the first. Waits are cut short only if it is final:
    /// the sources remember a request that was cancelled, and a full disk leads to a second try.
    void stop(bool is_final) {
        if (!stopped_.exchange(true)) {
            failure_ = std::current_exception();
            hopeless_ = is_final;
        }
    }

    SharedContents obtain_locked(const LockedPackage& package) {
        const std::string name = package.file()->hash().hex();
        const EntryLock lock(store_, name, supply_.reporter);
        if (SharedContents made_meanwhile = store_.load(name)) {
            supply_.reporter.advance(package.file()->size);
            return made_meanwhile;
        }
        if (path_exists(store_.entry(name))) {
            supply_.reporter.note(
                fmt::format("the cached copy of `{}` was changed or damaged; fetching it again",
                            package.file()->name));
        }
        lock.evict();
        SharedContents contents = fetch(package, lock);
        ++packages_;
        bytes_ += package.file()->size;
        return contents;
    }

    SharedContents fetch(const LockedPackage& package, const EntryLock& lock) {
        // While each core has an archive to unpack, running ahead would only add writing it out.
        Spool spool(lock.scratch(), package.file()->size, [this] { return followed_ >= cores_; });
        Watcher watcher(spool, supply_.reporter, stopped_);
        if (package.file()->size <= least_followed_size || package.is_source()) {
            download(package, spool, watcher);
        } else if (auto contents = unpack_while_downloading(package, lock, spool, watcher)) {
            return contents;
        } else if (!spool.is_whole()) {
            watcher.restarted();
            download(package, spool, watcher);
        }
        Staging staging(lock.scratch());
        return commit(package, staging, unpack(package, {spool, staging, pool_}));
    }

    /// Null if the download succeeded but the archive has to be unpacked afresh.
    SharedContents unpack_while_downloading(const LockedPackage& package, const EntryLock& lock,
                                            Spool& spool, Watcher& watcher) {
        Staging staging(lock.scratch());
        std::future<void> transfer = start_spare_task([&] { download(package, spool, watcher); });
        if (!transfer.valid()) {
            download(package, spool, watcher);
            return nullptr;
        }
        std::optional<PackageContents> contents;
        StreamingZip streaming_zip(spool);
        std::optional<Error> failure;
        ++followed_;
        try {
            contents = unpack(package, {spool, staging, pool_, &streaming_zip});
        } catch (const Error& error) {
            failure = error;
        } catch (...) {
            watcher.cancel();
            throw;
        }
        --followed_;
        // Other failures may come of wrong bytes, which the download explains better.
        if (failure && failure->code() == ErrorCode::no_space) {
            watcher.cancel();
            throw Error(*failure);
        }
        transfer.get();
        // A second download is worth it only if the failure came of following the archive.
        if (failure && !spool.is_whole() && failure->code() != ErrorCode::network &&
            streaming_zip.is_confirmed()) {
            throw Error(*failure);
        }
        if (!contents || spool.was_restarted()) {
            return nullptr;
        }
        return commit(package, staging, std::move(*contents));
    }

    void download(const LockedPackage& package, Spool& spool, Watcher& watcher) const {
        const CancellationScope scope(hopeless_);
        try {
            supply_.sources.download(file_request(package), watcher);
            spool.complete();
        } catch (...) {
            spool.abandon();
            throw;
        }
    }

    static PackageContents unpack(const LockedPackage& package, const UnpackJob& job) {
        try {
            if (package.is_source()) {
                return unpack_source(job);
            }
            return package.is_conda() ? unpack_conda(job, package.file()->name)
                                      : unpack_wheel(job, package.name, package.version.str());
        } catch (const Error& error) {
            const Error wider =
                error.within(fmt::format("cannot unpack `{}`", package.file()->name));
            if (error.code() == ErrorCode::invalid_source ||
                error.code() == ErrorCode::limit_exceeded) {
                throw wider.with_hint("the package itself is faulty: require another version of `" +
                                      package.name.str() + "`, and tell its publisher");
            }
            throw Error(wider);
        }
    }

    SharedContents commit(const LockedPackage& package, Staging& staging,
                          PackageContents contents) const {
        contents.archive = package.file()->name;
        return staging.commit(std::move(contents), store_.entry(package.file()->hash().hex()));
    }

    const Store& store_;
    const PackageSupply& supply_;
    std::size_t cores_ = usable_cores();
    std::atomic<std::size_t> followed_ = 0; ///< the archives that are unpacked as they arrive
    /// Each download may hold one thread with a file that is still arriving.
    WorkerPool pool_{std::min<std::size_t>(cores_ + parallel_downloads(), 40)};
    std::atomic<bool> stopped_ = false;
    std::atomic<bool> hopeless_ = false;
    std::exception_ptr failure_;
    std::atomic<std::size_t> packages_ = 0;
    std::atomic<std::uint64_t> bytes_ = 0;
};

void require_local(const std::vector<StoredPackage*>& missing, const std::string& target,
                   PackageSources& sources) {
    std::vector<std::string> causes;
    for (const StoredPackage* lacking : missing) {
        if (const LockedPackage* package = lacking->locked;
            !sources.is_local(file_request(*package))) {
            causes.push_back(fmt::format("`{}` ({}) from `{}`", package->file()->name,
                                         format_size(package->file()->size), package->source));
        }
    }
    if (!causes.empty()) {
        throw Error(ErrorCode::offline,
                    fmt::format("lockstep is offline, and the cache lacks {}",
                                count_of(causes.size(), "package")),
                    causes,
                    target.empty()
                        ? "run the command again where there is a network"
                        : fmt::format("run `lockstep fetch --target {}` where there is a network, "
                                      "such as on a login node that shares this cache",
                                      target));
    }
}

} // namespace

SuppliedPackages store_packages(const std::vector<const LockedPackage*>& packages,
                                const std::string& target, const PackageSupply& supply) {
    clear_store_leftovers(supply.cache, supply.reporter);
    SuppliedPackages result{load_packages(supply.cache, packages)};
    std::vector<StoredPackage*> missing;
    std::uint64_t bytes = 0;
    for (StoredPackage& package : result.packages) {
        if (!package.contents) {
            missing.push_back(&package);
            bytes += package.locked->file()->size;
        }
    }
    if (missing.empty()) {
        return result;
    }
    if (supply.offline) {
        require_local(missing, target, supply.sources);
    }
    const Store store(supply.cache);
    make_directories(store.work());
    const std::string work =
        fmt::format("caching {}, which unpacked may take {},", count_of(missing.size(), "package"),
                    format_size(bytes * 4));
    require_space(store.root(), {bytes, 4 * missing.size()}, work, cache_space_hint);
    std::stable_sort(missing.begin(), missing.end(), [](const auto* a, const auto* b) {
        return a->locked->file()->size > b->locked->file()->size;
    });

    const Progress progress(supply.reporter, "downloading", bytes, Reporter::Unit::bytes);
    Supplier supplier(store, supply);
    parallel_for(
        missing.size(),
        [&](std::size_t i) { missing[i]->contents = supplier.obtain(*missing[i]->locked); },
        parallel_downloads());
    supplier.rethrow();
    result.downloaded_packages = supplier.downloaded_packages();
    result.downloaded_bytes = supplier.downloaded_bytes();
    return result;
}

} // namespace lockstep
