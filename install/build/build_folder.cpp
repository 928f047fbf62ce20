#include "install/build/build_folder.hpp"

#include "base/error.hpp"
#include "base/io/listing.hpp"
#include "base/text.hpp"
#include "fetch/git/sources.hpp"
#include "install/environment/cache_users.hpp"

#include <algorithm>
#include <cerrno>
#include <sys/stat.h>

namespace lockstep {
namespace {

/// Leaves room for most caches' paths, and stays below the 255 bytes that conda packages allow.
constexpr std::size_t build_path_size = 160;
constexpr std::size_t room_for_names = 32;

fs::path build_work_folder(const fs::path& cache_dir) {
    return cache_dir / "builds-v1/work";
}

void discard(const fs::path& path, StoreChange change, StoreUsage& freed) {
    const StoreUsage usage = cache_usage(path);
    freed.bytes += usage.bytes;
    freed.inodes += usage.inodes;
    if (change == StoreChange::apply) {
        remove_tree(path);
    }
}

/// Discards each folder whose `.lock` file is free, and says whether any was not.
bool discard_unlocked(const fs::path& parent, StoreChange change, StoreUsage& freed) {
    bool is_busy = false;
    for (const std::string& name : names_in(parent)) {
        if (name.find_first_not_of("0123456789abcdef") != std::string::npos) {
            continue;
        }
        try {
            std::optional<FileLock> lock = FileLock::try_acquire(parent / (name + ".lock"));
            is_busy = is_busy || !lock;
            if (lock) {
                if (std::error_code plain; fs::is_symlink(parent / name, plain)) {
                    // It stands for a build folder outside the cache.
                    if (const fs::path real = fs::read_symlink(parent / name);
                        real.filename() == "lockstep-" + name) {
                        discard(real, change, freed);
                    }
                }
                discard(parent / name, change, freed);
                lock->release_and_remove();
            }
        } catch (const Error&) {
            // In a shared cache it may be another user's.
        }
    }
    return is_busy;
}

/// Compiler flags are split at spaces and commas, and search paths at colons.
bool suits_builds(const std::string& path) {
    return path.size() + room_for_names <= build_path_size && std::ranges::all_of(path, [](char c) {
               return is_alphanumeric(c) || c == '/' || c == '.' || c == '_' || c == '-';
           });
}

} // namespace

BuildFolder::BuildFolder(const fs::path& cache_dir, Reporter& reporter)
    : top_(build_work_folder(cache_dir) / unique_suffix()),
      lock_(FileLock::acquire(top_.string() + ".lock", reporter)) {
    StoreUsage leftovers;
    discard_unlocked(top_.parent_path(), StoreChange::apply, leftovers);
    const fs::path work = fs::canonical(top_.parent_path());
    path_ = work / top_.filename();
    if (!suits_builds(work.string())) {
        const fs::path temporary = fs::canonical(fs::temp_directory_path());
        path_ = (suits_builds(temporary.string()) ? temporary : "/tmp") /
                ("lockstep-" + top_.filename().string());
        fs::create_symlink(path_, top_);
    }
    if (::mkdir(path_.c_str(), 0700) != 0) {
        throw system_failure("cannot create `" + path_.string() + "`", errno);
    }
    path_ /= std::string(build_path_size - path_.string().size() - 1, '_');
    make_directories(path_);
}

BuildFolder::~BuildFolder() {
    try {
        remove_tree(path_.parent_path());
        remove_tree(top_);
        lock_.release_and_remove();
    } catch (const std::exception&) { // NOLINT(bugprone-empty-catch): the next build clears it
    }
}

fs::path build_logs_folder(const fs::path& cache_dir) {
    return fs::absolute(cache_dir) / "builds-v1/logs";
}

StoreUsage build_files_usage(const fs::path& cache_dir) {
    StoreUsage usage;
    discard(git_folder(cache_dir), StoreChange::dry_run, usage);
    discard(build_work_folder(cache_dir).parent_path(), StoreChange::dry_run, usage);
    return usage;
}

StoreUsage prune_build_files(const fs::path& cache_dir, StoreChange change) {
    StoreUsage freed;
    discard_unlocked(git_folder(cache_dir), change, freed);
    if (!discard_unlocked(build_work_folder(cache_dir), change, freed)) {
        discard(build_logs_folder(cache_dir), change, freed);
    }
    return freed;
}

} // namespace lockstep
