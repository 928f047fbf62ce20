#include "cache/cache.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"

#include <array>
#include <sys/stat.h>
#include <unistd.h>

namespace lockstep {

Cache Cache::chosen_by(const Variables& variables) {
    if (const auto chosen = variable(variables, "LOCKSTEP_CACHE_DIR"); !chosen.empty()) {
        return Cache(chosen);
    }
    if (const fs::path caches = variable(variables, "XDG_CACHE_HOME"); caches.is_absolute()) {
        return Cache(caches / "lockstep");
    }
    if (const fs::path home = variable(variables, "HOME"); !home.empty()) {
        return Cache(home / ".cache/lockstep");
    }
    throw Error(ErrorCode::usage, "cannot choose a folder for the cache", {"`HOME` is not set"},
                "set `LOCKSTEP_CACHE_DIR`");
}

bool Cache::is_at(const fs::path& folder) {
    return path_exists(Cache(folder).store());
}

Cache Cache::with_shared(const std::vector<fs::path>& roots) const {
    Cache cache(root_);
    cache.store_ = store_;
    for (const fs::path& root : roots) {
        add_once(cache.shared_, root);
    }
    return cache;
}

Cache Cache::with_store(const fs::path& folder) const {
    Cache cache = *this;
    cache.store_ = folder;
    return cache;
}

// A command that needs no package never calls this, and so never waits for a mount that hangs.
std::vector<Cache> Cache::shared() const {
    std::vector<Cache> others;
    for (const fs::path& root : shared_) {
        if (std::error_code absent; root != root_ && !fs::equivalent(root, root_, absent)) {
            others.emplace_back(root);
        }
    }
    return others;
}

fs::path Cache::replies(ReplyKind kind) const {
    constexpr std::array names{"pages",    "metadata", "sizes", "hashes",
                               "archives", "repodata", "shards"};
    return fetched() / names.at(static_cast<std::size_t>(kind));
}

bool may_remove(const fs::path& path) {
    struct stat status{};
    return geteuid() == 0 || (lstat(path.c_str(), &status) == 0 && status.st_uid == geteuid());
}

} // namespace lockstep
