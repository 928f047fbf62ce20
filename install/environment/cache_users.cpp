#include "install/environment/cache_users.hpp"

#include "base/io/listing.hpp"
#include "base/os/process_mark.hpp"
#include "base/text.hpp"
#include "install/build/recipe.hpp"
#include "install/environment/generation.hpp"
#include "install/environment/startup_hook.hpp"
#include "install/store/supply.hpp"

#include <algorithm>
#include <chrono>
#include <fcntl.h>
#include <unistd.h>

namespace lockstep {
namespace {

bool is_abandoned(const fs::path& reservation) {
    const Liveness liveness = liveness_of(reservation.filename().string());
    if (liveness != Liveness::unknown) {
        return liveness == Liveness::dead;
    }
    std::error_code gone;
    const auto written = fs::last_write_time(reservation, gone);
    return gone || fs::file_time_type::clock::now() - written > std::chrono::hours(24);
}

void clear_abandoned_reservations(const fs::path& folder) {
    for (const std::string& name : names_in(folder)) {
        if (is_abandoned(folder / name)) {
            ::unlink((folder / name).c_str());
        }
    }
}

std::set<Sha256> reserved_packages(const fs::path& folder) {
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

/// A kill leaves no draft this way. The file is not emptied first: if it exists, it holds these
/// bytes already, and a reader may have no lock.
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
                // A single file needs the cache only to spare its source packages another build.
                if (const auto record = read_generation_record(prefix.folder(generation));
                    record && record->options.single_file) {
                    for (const LockedPackage& package : target->packages) {
                        if (package.is_source()) {
                            user.packages.insert(store_anchor(package));
                        }
                    }
                    continue;
                }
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

CacheUse::CacheUse(const Cache& cache, const Prefix& prefix, const LockedTarget& target,
                   Reporter& reporter)
    : reservation_(cache.running_installs() / (own_process_mark() + "+" + unique_suffix())) {
    std::string hashes;
    for (const Sha256& hash : package_hashes(target)) {
        hashes += hash.hex() + "\n";
    }
    const fs::path known = cache.known_environments();
    try {
        const FileLock lock = FileLock::acquire(cache.environments_lock(), reporter);
        make_directories(known);
        make_directories(reservation_.parent_path());
        clear_abandoned_reservations(reservation_.parent_path());
        write_in_place(known / Sha256::of(prefix.path().string()).hex(), prefix.path().string());
        write_in_place(reservation_, hashes);
    } catch (const Error& error) {
        reporter.detail(std::string("the cache will not know of this environment: ") +
                        error.what());
    }
}

CacheUse::~CacheUse() {
    ::unlink(reservation_.c_str());
}

std::vector<CacheUser> cache_users(const Cache& cache) {
    const fs::path known = cache.known_environments();
    std::vector<CacheUser> users;
    for (const std::string& name : names_in(known)) {
        if (auto user = user_at(known / name)) {
            users.push_back(std::move(*user));
        }
    }
    std::ranges::sort(users, {}, &CacheUser::prefix);
    return users;
}

CacheUsage prune_cache(const Cache& cache, Reporter& reporter, CacheChange change) {
    if (!fs::exists(cache.root())) {
        return {};
    }
    std::optional<FileLock> lock;
    if (change == CacheChange::apply) {
        lock = FileLock::acquire(cache.environments_lock(), reporter);
    }
    // Reservations come first, since an install drops its reservation only once its generation can
    // be seen.
    std::set<Sha256> keep = reserved_packages(cache.running_installs());
    if (lock && keep.empty()) {
        forget_vanished(cache.known_environments());
    }
    CacheUsage freed = prune_fetched_files(cache, keep, change);
    std::vector<CacheUser> users = cache_users(cache);
    for (CacheUser& user : users) {
        keep.merge(user.packages);
    }
    if (!users.empty()) {
        keep.insert(startup_hook_digest());
    }
    freed += prune_store(cache, keep, reporter, change);
    freed += prune_build_files(cache, change);
    if (change == CacheChange::apply) {
        freed += clear_store_leftovers(cache, reporter);
    }
    return freed;
}

} // namespace lockstep
