#pragma once

#include "fetch/fetcher.hpp"
#include "install/store/contents.hpp"
#include "lockfiles/lock/lock.hpp"

namespace lockstep {

/// A Python of the host's, for `interpreter = "system"`.
struct SystemPython {
    fs::path executable; ///< the base interpreter, never one inside a venv
    std::string version; ///< such as `3.12.1`
    bool free_threaded = false;
};

/// Where packages come from and are kept.
struct PackageSupply {
    Cache cache;
    PackageSources& sources;
    bool offline = false;
    Reporter& reporter;
    Variables variables{}; ///< the user's, for link scripts and the Python that compiles
    /// The interpreter that builds source packages, for `interpreter = "system"`.
    std::optional<SystemPython> system_python{};
    bool no_build = false;    ///< refuse to run any package's code to build it
    bool for_others = false;  ///< build local folders without their ignored files, as for an image
    InstallChoices choices{}; ///< the command line's, which hold for build environments too
    /// If not empty, what comes from shared caches is stored here instead of in the cache.
    fs::path passing_cache{};

    /// The same with another cache and other sources.
    PackageSupply with(Cache other_cache, PackageSources& other_sources) const {
        return {std::move(other_cache), other_sources, offline,    reporter, variables,
                system_python,          no_build,      for_others, choices,  passing_cache};
    }
};

/// A locked package, and its entry in the store.
struct StoredPackage {
    const LockedPackage* locked = nullptr;
    fs::path folder;         ///< holds its files
    SharedContents contents; ///< null if the store lacks it
    std::string url;         ///< without mirrors or credentials; may be empty
    bool editable = false;

    /// Its name in the store, which tells apart two builds of one source.
    std::string entry() const { return folder.parent_path().filename().string(); }
};

struct SuppliedPackages {
    std::vector<StoredPackage> packages;
    std::size_t downloaded_packages = 0;
    std::uint64_t downloaded_bytes = 0;
};

/// The name in the store of what is unpacked from a package's file.
std::string entry_name(const LockedPackage& package);

/// Those of the packages that have a file, each file once.
std::vector<const LockedPackage*> distinct_files(std::vector<const LockedPackage*> packages);
/// Every file that a section pins, each once: its packages, their sources, and the packages of all
/// build environments. Local folders have no file.
std::vector<const LockedPackage*> locked_files(const LockedTarget& target);

/// What the store holds of each package's file, on all cores. A damaged entry counts as lacking.
std::vector<StoredPackage> load_packages(const Cache& cache,
                                         const std::vector<const LockedPackage*>& files);

/// Those of the files that neither the store nor, by the look of it, a shared cache has.
std::vector<const LockedPackage*> uncached_files(const Cache& cache,
                                                 const std::vector<const LockedPackage*>& files);
/// The same for the packages of a section that have a file, in the lock's order.
std::vector<const LockedPackage*> uncached_packages(const Cache& cache, const LockedTarget& target);

FileRequest file_request(const LockedPackage& package);

} // namespace lockstep
