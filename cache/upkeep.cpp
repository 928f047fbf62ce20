#include "cache/upkeep.hpp"

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/io/listing.hpp"
#include "base/os/file_lock.hpp"
#include "base/text.hpp"

#include <chrono>
#include <sys/stat.h>
#include <unistd.h>

namespace lockstep {
namespace {

/// Removes the files in one folder of `Cache::fetched` that are older than `lifetime`, unless they
/// are `wanted`. Only names of `digits` hex digits are lockstep's.
CacheUsage prune_old_files(const fs::path& folder, std::size_t digits,
                           std::chrono::seconds lifetime, CacheChange change,
                           const std::set<Sha256>& wanted = {}) {
    const auto cutoff = fs::file_time_type::clock::now() - lifetime;
    CacheUsage freed;
    for (const std::string& name : names_in(folder)) {
        check_interrupt();
        const fs::path file = folder / name;
        std::error_code gone;
        if (name.size() != digits || !is_lower_hex(name) ||
            (!wanted.empty() && wanted.contains(Sha256::parse(name))) ||
            fs::last_write_time(file, gone) >= cutoff || gone) {
            continue;
        }
        const CacheUsage usage = usage_of(file);
        if (change == CacheChange::dry_run || ::unlink(file.c_str()) == 0) {
            freed += usage;
        }
    }
    return freed;
}

void discard(const fs::path& folder, CacheChange change, CacheUsage& freed) {
    freed += usage_inside(folder);
    if (change == CacheChange::apply) {
        remove_tree(folder);
    }
}

/// Discards each folder whose `.lock` file is free, and says whether any was not.
bool discard_unlocked(const fs::path& parent, CacheChange change, CacheUsage& freed) {
    bool is_busy = false;
    for (const std::string& name : names_in(parent)) {
        if (!is_lower_hex(name)) {
            continue;
        }
        try {
            std::optional<FileLock> lock = FileLock::try_acquire(parent / (name + ".lock"));
            is_busy = is_busy || !lock;
            if (lock) {
                if (const fs::path real = symlink_target(parent / name);
                    real.filename() == Cache::outside_build_prefix + name) {
                    discard(real, change, freed);
                }
                discard(parent / name, change, freed);
                lock->release_and_remove();
            }
        } catch (const Error&) { // NOLINT(bugprone-empty-catch): it may be another user's
        }
    }
    return is_busy;
}

} // namespace

CacheUsage& CacheUsage::operator+=(const CacheUsage& other) {
    packages += other.packages;
    bytes += other.bytes;
    inodes += other.inodes;
    return *this;
}

CacheUsage usage_of(const fs::path& path) {
    struct stat status{};
    if (::lstat(path.c_str(), &status) != 0) {
        return {};
    }
    CacheUsage usage = S_ISDIR(status.st_mode)
                           ? usage_inside(path)
                           : CacheUsage{.bytes = static_cast<std::uint64_t>(status.st_size)};
    ++usage.inodes;
    return usage;
}

CacheUsage usage_inside(const fs::path& folder) {
    check_interrupt();
    CacheUsage usage;
    for (const std::string& name : names_in(folder)) {
        usage += usage_of(folder / name);
    }
    return usage;
}

CacheUsage build_files_usage(const Cache& cache) {
    return usage_inside(cache.git_repositories()) += usage_inside(cache.builds());
}

CacheUsage prune_fetched_files(const Cache& cache, const std::set<Sha256>& wanted,
                               CacheChange change) {
    using namespace std::chrono_literals;
    // A running `lock` reads a download just after it has kept it.
    CacheUsage freed = prune_old_files(cache.kept_files(), 64, 1min, change, wanted);
    for (const std::string& name : names_in(cache.fetched())) {
        if (const fs::path folder = cache.fetched() / name;
            folder != cache.kept_files() && folder != cache.drafts()) {
            freed += prune_old_files(folder, 40, 30 * 24h, change);
        }
    }
    return freed += prune_old_drafts(cache, change);
}

CacheUsage prune_old_drafts(const Cache& cache, CacheChange change) {
    return prune_old_files(cache.drafts(), 16, std::chrono::hours(24), change);
}

CacheUsage prune_build_files(const Cache& cache, CacheChange change) {
    CacheUsage freed;
    discard_unlocked(cache.git_repositories(), change, freed);
    if (!discard_unlocked(cache.build_folders(), change, freed)) {
        discard(cache.build_logs(), change, freed);
    }
    return freed;
}

void clear_killed_builds(const Cache& cache) {
    CacheUsage freed;
    discard_unlocked(cache.build_folders(), CacheChange::apply, freed);
}

} // namespace lockstep
