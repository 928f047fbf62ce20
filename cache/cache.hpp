#pragma once

// The library cache/ owns the cache's layout: no other code spells a folder below its root. Other
// libraries ask a `Cache` where their part lies, and own the format of what they put there.
// upkeep.hpp measures the cache, and prunes whatever can be judged by name, age and lock alone.
//
//   packages-v1/    unpacked packages, by hash                      install/store
//   fetch/KIND/     what was made of replies, by ReplyKind          fetch
//   fetch/files/    whole downloads, by hash                        fetch, deploy/pack
//   fetch/drafts/   files on their way into fetch/                  fetch, deploy/pack
//   git-v1/         a bare repository for each address              fetch/git
//   builds-v1/      the folders and logs of source builds           install/build
//   environments/   who uses the cache, so that pruning spares it   install/environment
//   packs-v1/       where packs were written                        deploy/pack
//   jobs/           the packs of Slurm jobs                         deploy/slurm
//
// A group may share one cache. Folders get the modes that the umask and default ACLs give, and only
// whoever made something removes it. Entries appear by renaming, so readers take no lock.
// That is what lets others read a cache that they cannot write, as one of their `shared()` caches.

#include "base/io/files.hpp"
#include "base/io/sha256.hpp"
#include "base/variables.hpp"

namespace lockstep {

/// What a cached reply was turned into.
enum class ReplyKind {
    pages,    ///< the files that an index page lists
    metadata, ///< a wheel's METADATA
    sizes,    ///< the size of the file with a hash
    hashes,   ///< the hash and size of the file at a URL
    archives, ///< the wheels in an SDK's tarball
    repodata, ///< a conda subdir's records, or its index of shards
    shards,   ///< the records of one conda package
};

/// Where the parts of one cache lie. Paths are absolute, and nothing is made by asking for one.
class Cache {
public:
    Cache() = default;
    explicit Cache(const fs::path& root) : root_(fs::absolute(root)) {}
    /// `LOCKSTEP_CACHE_DIR`, else lockstep's folder in the XDG cache. Throws Error without either.
    static Cache chosen_by(const Variables& variables);
    /// Whether `folder` is the root of a cache that has packages.
    static bool is_at(const fs::path& folder);

    /// The same cache, with the caches at `roots` to take from what it lacks. Its own root is
    /// left out, so that the owner of a shared cache can have the same settings as its users.
    Cache with_shared(const std::vector<fs::path>& roots) const;

    /// The same cache, but with its unpacked packages in `folder`.
    Cache with_store(const fs::path& folder) const;

    const fs::path& root() const { return root_; }
    /// Caches of a lab or site, in the order to try them. They may be absent, and are never
    /// written.
    std::vector<Cache> shared() const;

    fs::path store() const { return store_.empty() ? root_ / "packages-v1" : store_; }

    fs::path fetched() const { return root_ / "fetch"; }
    fs::path replies(ReplyKind kind) const;
    fs::path kept_files() const { return fetched() / "files"; }
    fs::path kept_file(const Sha256& sha256) const { return kept_files() / sha256.hex(); }
    fs::path drafts() const { return fetched() / "drafts"; }

    // In these two, each folder has a name of hex digits, and beside it a `.lock` file.
    fs::path git_repositories() const { return root_ / "git-v1"; }
    fs::path build_folders() const { return builds() / "work"; }
    /// A build folder may be a symlink to a folder elsewhere, whose name then starts with this.
    static constexpr const char* outside_build_prefix = "lockstep-";
    fs::path build_logs() const { return builds() / "logs"; }
    fs::path builds() const { return root_ / "builds-v1"; }

    /// Has a file with the path of each environment.
    fs::path known_environments() const { return root_ / "environments/known"; }
    /// Has a list of hashes for each running install.
    fs::path running_installs() const { return root_ / "environments/installing"; }
    /// Guards those two folders. A prune holds it throughout.
    fs::path environments_lock() const { return root_ / "environments/lock"; }

    /// Has a file with the path of each pack.
    fs::path known_packs() const { return root_ / "packs-v1"; }
    fs::path job_packs() const { return root_ / "jobs"; }

private:
    fs::path root_;
    fs::path store_;
    std::vector<fs::path> shared_;
};

/// Whether this user made `path`, or is root.
bool may_remove(const fs::path& path);

} // namespace lockstep
