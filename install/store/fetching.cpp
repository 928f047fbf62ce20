#include "install/store/fetching.hpp"

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/os/file_system.hpp"
#include "base/os/threads.hpp"
#include "base/text.hpp"
#include "cache/shared.hpp"
#include "install/store/maintenance.hpp"
#include "install/store/shared_entries.hpp"
#include "install/store/spool.hpp"
#include "install/store/store.hpp"
#include "install/store/unpack.hpp"

#include <algorithm>
#include <atomic>
#include <fmt/format.h>
#include <future>
#include <map>
#include <mutex>
#include <set>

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

/// Hands an archive to an observer, and returns only if the bytes were the locked ones.
using DeliverArchive = std::function<void(DownloadObserver&)>;

/// What came of looking in shared caches. May be told from many threads.
class SharedTakings {
public:
    void took(const Cache& shared) {
        const std::lock_guard lock(mutex_);
        ++counts_[shared.root()];
    }

    void passed_over(std::string note) {
        const std::lock_guard lock(mutex_);
        notes_.insert(std::move(note));
    }

    void report(Reporter& reporter) const {
        constexpr std::size_t most_shown = 5;
        std::size_t seen = 0;
        for (const std::string& note : notes_) {
            ++seen <= most_shown ? reporter.note(note) : reporter.detail(note);
        }
        if (seen > most_shown) {
            reporter.note(fmt::format("passed over {} more, which `-v` lists", seen - most_shown));
        }
        for (const auto& [root, count] : counts_) {
            reporter.note(fmt::format("took {} from the shared cache `{}`",
                                      count_of(count, "package"), root.string()));
        }
    }

private:
    std::mutex mutex_;
    std::map<fs::path, std::size_t> counts_;
    std::set<std::string> notes_;
};

/// Brings packages into a store, from many threads.
class Supplier {
public:
    Supplier(const Store& store, const PackageSupply& supply) : store_(store), supply_(supply) {}

    // These two give null if another package has failed; `rethrow` then throws that failure.
    /// From the package's source.
    SharedContents obtain(const LockedPackage& package) {
        return supply_once(package, [&](const EntryLock& lock) {
            SharedContents contents = fetch(package, lock, [&](DownloadObserver& observer) {
                supply_.sources.download(file_request(package), observer);
            });
            ++packages_;
            bytes_ += package.file()->size;
            return contents;
        });
    }

    /// Null, too, if none of the `caches` has a sound copy.
    SharedContents take(const LockedPackage& package, const std::vector<Cache>& caches,
                        SharedTakings& takings) {
        return supply_once(package, [&](const EntryLock& lock) -> SharedContents {
            // Only an archive can be checked against the lock, so every archive is tried first.
            for (const bool is_archive : {true, false}) {
                for (const Cache& shared : caches) {
                    try {
                        if (auto contents = is_archive ? take_archive(package, shared, lock)
                                                       : take_entry(package, shared, lock)) {
                            takings.took(shared);
                            return contents;
                        }
                    } catch (const UnusableCopy& problem) {
                        takings.passed_over(problem.passed_over(shared, package.file()->name));
                    }
                }
            }
            return nullptr;
        });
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

    using Make = std::function<SharedContents(const EntryLock&)>;

    SharedContents supply_once(const LockedPackage& package, const Make& make) {
        const CancellationScope scope(hopeless_);
        try {
            return stopped_ ? nullptr : make_locked(package, make);
        } catch (const Error& error) {
            stop(error.code() != ErrorCode::no_space);
        } catch (...) {
            stop(true);
        }
        return nullptr;
    }

    SharedContents make_locked(const LockedPackage& package, const Make& make) {
        const std::string name = entry_name(package);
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
        return make(lock);
    }

    SharedContents take_archive(const LockedPackage& package, const Cache& shared,
                                const EntryLock& lock) {
        const FileIdentity archive{package.file()->hash(), package.file()->size};
        if (!path_exists(shared.kept_file(archive.sha256))) {
            return nullptr;
        }
        return fetch(package, lock, [&](DownloadObserver& observer) {
            read_shared_archive(shared, archive,
                                [&observer](std::string_view piece) { observer.received(piece); });
        });
    }

    SharedContents take_entry(const LockedPackage& package, const Cache& shared,
                              const EntryLock& lock) const {
        if (!path_exists(Store(shared).entry(entry_name(package)))) {
            return nullptr;
        }
        Staging staging(lock.scratch());
        auto contents = commit(package, staging, copy_shared_entry(shared, package, staging));
        supply_.reporter.advance(package.file()->size);
        return contents;
    }

    SharedContents fetch(const LockedPackage& package, const EntryLock& lock,
                         const DeliverArchive& deliver) {
        // While each core has an archive to unpack, running ahead would only add writing it out.
        Spool spool(lock.scratch(), package.file()->size, [this] { return followed_ >= cores_; });
        Watcher watcher(spool, supply_.reporter, stopped_);
        if (package.file()->size <= least_followed_size || package.is_source()) {
            download(deliver, spool, watcher);
        } else if (auto contents =
                       unpack_while_downloading(package, lock, deliver, spool, watcher)) {
            return contents;
        } else if (!spool.is_whole()) {
            watcher.restarted();
            download(deliver, spool, watcher);
        }
        Staging staging(lock.scratch());
        return commit(package, staging, unpack(package, {spool, staging, pool_}));
    }

    /// Null if the download succeeded but the archive has to be unpacked afresh.
    SharedContents unpack_while_downloading(const LockedPackage& package, const EntryLock& lock,
                                            const DeliverArchive& deliver, Spool& spool,
                                            Watcher& watcher) {
        Staging staging(lock.scratch());
        std::future<void> transfer = start_spare_task([&] { download(deliver, spool, watcher); });
        if (!transfer.valid()) {
            download(deliver, spool, watcher);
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

    void download(const DeliverArchive& deliver, Spool& spool, Watcher& watcher) const {
        const CancellationScope scope(hopeless_);
        try {
            deliver(watcher);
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
            return package.is_conda()
                       ? unpack_conda(job, package.file()->name, package.conda()->only_member)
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
        return staging.commit(std::move(contents), store_.entry(entry_name(package)));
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

std::uint64_t archive_bytes_of(const std::vector<StoredPackage*>& packages) {
    std::uint64_t bytes = 0;
    for (const StoredPackage* package : packages) {
        bytes += package->locked->file()->size;
    }
    return bytes;
}

/// Also sorts the packages, so that the largest are begun first.
void prepare_store(const Store& store, std::vector<StoredPackage*>& packages,
                   const std::string& hint) {
    const std::uint64_t bytes = archive_bytes_of(packages);
    make_directories(store.work());
    const std::string work =
        fmt::format("caching {}, which unpacked may take {},", count_of(packages.size(), "package"),
                    format_size(bytes * 4));
    require_space(store.root(), {bytes, 4 * packages.size()}, work, hint);
    std::stable_sort(packages.begin(), packages.end(), [](const auto* a, const auto* b) {
        return a->locked->file()->size > b->locked->file()->size;
    });
}

std::vector<Cache> usable_shared_caches(const PackageSupply& supply) {
    std::vector<Cache> usable;
    for (const Cache& shared : supply.cache.shared()) {
        if (const std::string problem = shared_cache_problem(shared); problem.empty()) {
            usable.push_back(shared);
        } else {
            supply.reporter.warning(fmt::format("going on without the shared cache `{}`: {}",
                                                shared.root().string(), problem),
                                    "");
        }
    }
    return usable;
}

/// Leaves in `missing` what no shared cache could give.
void take_from_shared_caches(std::vector<StoredPackage*>& missing, const PackageSupply& supply) {
    const std::vector<Cache> caches = usable_shared_caches(supply);
    std::vector<StoredPackage*> offered = missing;
    std::erase_if(offered, [&caches](const StoredPackage* package) {
        const Sha256& hash = package->locked->file()->hash();
        return std::ranges::none_of(caches, [&](const Cache& shared) {
            return path_exists(shared.kept_file(hash)) ||
                   path_exists(Store(shared).entry(entry_name(*package->locked)));
        });
    });
    if (offered.empty()) {
        return;
    }
    const bool passes = !supply.passing_cache.empty();
    const Store store(passes ? Cache(supply.passing_cache) : supply.cache);
    prepare_store(store, offered,
                  passes ? "free some space, or install elsewhere with `--prefix`"
                         : cache_space_hint);
    const Progress progress(supply.reporter, "copying from shared caches",
                            archive_bytes_of(offered), Reporter::Unit::bytes);
    Supplier supplier(store, supply);
    SharedTakings takings;
    parallel_for(
        offered.size(),
        [&](std::size_t i) {
            StoredPackage& package = *offered[i];
            package.contents = supplier.take(*package.locked, caches, takings);
            if (package.contents) {
                package.folder = store.files(package.entry());
            }
        },
        parallel_downloads());
    supplier.rethrow();
    takings.report(supply.reporter);
    std::erase_if(missing, [](const auto* package) { return package->contents != nullptr; });
}

} // namespace

SuppliedPackages store_packages(const std::vector<const LockedPackage*>& packages,
                                const std::string& target, const PackageSupply& supply) {
    clear_store_leftovers(supply.cache, supply.reporter);
    SuppliedPackages result{load_packages(supply.cache, packages)};
    std::vector<StoredPackage*> missing;
    for (StoredPackage& package : result.packages) {
        if (!package.contents) {
            missing.push_back(&package);
        }
    }
    if (!missing.empty()) {
        take_from_shared_caches(missing, supply);
    }
    if (missing.empty()) {
        return result;
    }
    if (supply.offline) {
        require_local(missing, target, supply.sources);
    }
    const Store store(supply.cache);
    prepare_store(store, missing, cache_space_hint);

    const Progress progress(supply.reporter, "downloading", archive_bytes_of(missing),
                            Reporter::Unit::bytes);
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
