#include "install/environment/cache_users.hpp"

#include "base/interrupt.hpp"
#include "base/io/listing.hpp"
#include "base/os/process_mark.hpp"
#include "base/text.hpp"
#include "fetch/upkeep.hpp"
#include "install/build/build_folder.hpp"
#include "install/build/recipe.hpp"
#include "install/environment/generation.hpp"
#include "install/environment/startup_hook.hpp"
#include "install/store/store.hpp"
#include "install/store/supply.hpp"

#include <algorithm>
#include <chrono>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace lockstep {
namespace {

// Under `environments/`, `known/` has a file with each prefix's path, and `installing/` a list of
// hashes for each running install. Both change only under `lock`, which a prune holds throughout.

fs::path registry(const fs::path& cache_dir) {
    return cache_dir / "environments";
}

bool is_abandoned(const fs::path& pin) {
    const Liveness liveness = liveness_of(pin.filename().string());
    if (liveness != Liveness::unknown) {
        return liveness == Liveness::dead;
    }
    std::error_code gone;
    const auto written = fs::last_write_time(pin, gone);
    return gone || fs::file_time_type::clock::now() - written > std::chrono::hours(24);
}

void clear_abandoned_pins(const fs::path& folder) {
    for (const std::string& name : names_in(folder)) {
        if (is_abandoned(folder / name)) {
            ::unlink((folder / name).c_str());
        }
    }
}

std::set<Sha256> pinned_packages(const fs::path& folder) {
    std::set<Sha256> hashes;
    for (const std::string& name : names_in(folder)) {
        if (!is_abandoned(folder / name)) {
            const std::string text = read_file_if_present(folder / name).value_or("");
            for (const std::string_view word : split_words(text)) {
                if (word.size() == 2 * sizeof(Sha256::Bytes)) {
                    hashes.insert(Sha256::parse(word));
                }
            }
        }
    }
    return hashes;
}

/// Under the lock this is safe, and a kill leaves no temporary file.
void write_in_place(const fs::path& path, const std::string& contents) {
    File file(path, O_WRONLY | O_CREAT);
    file.write(contents);
    file.close();
}

std::optional<CacheUser> user_at(const fs::path& entry) {
    try {
        const Prefix prefix(read_file(entry));
        CacheUser user{.prefix = prefix.path()};
        for (const std::string& generation : prefix.generations()) {
            if (const auto target = read_installed_target(prefix.folder(generation))) {
                ++user.generations;
                user.packages.merge(package_hashes(*target));
            }
        }
        return user.generations > 0 ? std::optional(std::move(user)) : std::nullopt;
    } catch (const std::runtime_error&) {
        // In a shared cache it may be another user's, and closed to this one.
        return std::nullopt;
    }
}

void forget_vanished(const fs::path& known) {
    for (const std::string& name : names_in(known)) {
        if (may_remove(known / name) && !user_at(known / name)) {
            ::unlink((known / name).c_str());
        }
    }
}

void prune_files(const std::vector<fs::path>& files, StoreChange change, StoreUsage& freed) {
    for (const fs::path& file : files) {
        check_interrupt();
        struct stat status{};
        if (::lstat(file.c_str(), &status) == 0 &&
            (change == StoreChange::dry_run || ::unlink(file.c_str()) == 0)) {
            freed.bytes += static_cast<std::uint64_t>(status.st_size);
            ++freed.inodes;
        }
    }
}

} // namespace

std::set<Sha256> package_hashes(const LockedTarget& target) {
    std::set<Sha256> hashes;
    for (const LockedPackage& package : target.packages) {
        hashes.insert(store_anchor(package));
    }
    for (const LockedPackage* package : locked_files(target)) {
        hashes.insert(package->file()->hash());
    }
    return hashes;
}

CacheUse::CacheUse(const fs::path& cache_dir, const Prefix& prefix, const LockedTarget& target,
                   Reporter& reporter)
    : pin_(registry(cache_dir) / "installing" / (own_process_mark() + "+" + unique_suffix())) {
    std::string hashes;
    for (const Sha256& hash : package_hashes(target)) {
        hashes += hash.hex() + "\n";
    }
    const fs::path known = registry(cache_dir) / "known";
    try {
        const FileLock lock = FileLock::acquire(registry(cache_dir) / "lock", reporter);
        make_directories(known);
        make_directories(pin_.parent_path());
        clear_abandoned_pins(pin_.parent_path());
        write_in_place(known / Sha256::of(prefix.path().string()).hex(), prefix.path().string());
        write_in_place(pin_, hashes);
    } catch (const Error& error) {
        reporter.detail(std::string("the cache will not know of this environment: ") +
                        error.what());
    }
}

CacheUse::~CacheUse() {
    ::unlink(pin_.c_str());
}

std::vector<CacheUser> cache_users(const fs::path& cache_dir) {
    const fs::path known = registry(cache_dir) / "known";
    std::vector<CacheUser> users;
    for (const std::string& name : names_in(known)) {
        if (auto user = user_at(known / name)) {
            users.push_back(std::move(*user));
        }
    }
    std::ranges::sort(users, {}, &CacheUser::prefix);
    return users;
}

StoreUsage cache_usage(const fs::path& cache_dir) {
    StoreUsage usage;
    for (std::vector<fs::path> folders{cache_dir}; !folders.empty();) {
        check_interrupt();
        const fs::path folder = std::move(folders.back());
        folders.pop_back();
        for (const std::string& name : names_in(folder)) {
            struct stat status{};
            if (::lstat((folder / name).c_str(), &status) != 0) {
                continue;
            }
            ++usage.inodes;
            if (S_ISDIR(status.st_mode)) {
                folders.push_back(folder / name);
            } else {
                usage.bytes += static_cast<std::uint64_t>(status.st_size);
            }
        }
    }
    return usage;
}

StoreUsage prune_cache(const fs::path& cache_dir, Reporter& reporter, StoreChange change) {
    if (!fs::exists(cache_dir)) {
        return {};
    }
    std::optional<FileLock> lock;
    if (change == StoreChange::apply) {
        lock = FileLock::acquire(registry(cache_dir) / "lock", reporter);
    }
    // Pins come first, since an install drops its pin only once its generation can be seen.
    std::set<Sha256> keep = pinned_packages(registry(cache_dir) / "installing");
    if (lock && keep.empty()) {
        forget_vanished(registry(cache_dir) / "known");
    }
    const std::vector<fs::path> spent = spent_fetch_files(cache_dir, keep);
    std::vector<CacheUser> users = cache_users(cache_dir);
    for (CacheUser& user : users) {
        keep.merge(user.packages);
    }
    if (!users.empty()) {
        keep.insert(startup_hook_digest());
    }
    StoreUsage freed = prune_store(cache_dir, keep, reporter, change);
    prune_files(spent, change, freed);
    const StoreUsage built = prune_build_files(cache_dir, change);
    freed.bytes += built.bytes;
    freed.inodes += built.inodes;
    if (change == StoreChange::apply) {
        const StoreUsage leftovers = clear_store_leftovers(cache_dir, reporter);
        freed.bytes += leftovers.bytes;
        freed.inodes += leftovers.inodes;
    }
    return freed;
}

} // namespace lockstep
