#include "install/build/build_folder.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "cache/upkeep.hpp"

#include <algorithm>
#include <cerrno>
#include <sys/stat.h>

namespace lockstep {
namespace {

/// Leaves room for most caches' paths, and stays below the 255 bytes that conda packages allow.
constexpr std::size_t build_path_size = 160;
constexpr std::size_t room_for_names = 32;

/// Compiler flags are split at spaces and commas, and search paths at colons.
bool suits_builds(const std::string& path) {
    return path.size() + room_for_names <= build_path_size && std::ranges::all_of(path, [](char c) {
               return is_alphanumeric(c) || c == '/' || c == '.' || c == '_' || c == '-';
           });
}

} // namespace

BuildFolder::BuildFolder(const Cache& cache, Reporter& reporter)
    : top_(cache.build_folders() / unique_suffix()),
      lock_(FileLock::acquire(top_.string() + ".lock", reporter)) {
    clear_killed_builds(cache);
    const fs::path work = fs::canonical(top_.parent_path());
    path_ = work / top_.filename();
    if (!suits_builds(work.string())) {
        const fs::path temporary = fs::canonical(fs::temp_directory_path());
        path_ = (suits_builds(temporary.string()) ? temporary : "/tmp") /
                (Cache::outside_build_prefix + top_.filename().string());
        fs::create_symlink(path_, top_);
    }
    if (::mkdir(path_.c_str(), 0700) != 0) {
        throw file_failure("create", path_);
    }
    path_ /= std::string(build_path_size - path_.string().size() - 1, '_');
    make_directories(path_);
}

BuildFolder::~BuildFolder() {
    // What stays keeps its lock file, by which the next build finds it.
    if (try_remove_tree(path_.parent_path()) && try_remove_tree(top_)) {
        lock_.release_and_remove();
    }
}

} // namespace lockstep
