#pragma once

#include "base/os/file_lock.hpp"
#include "cache/cache.hpp"
#include "install/store/staging.hpp"

#include <functional>
#include <optional>
#include <string>

namespace lockstep {

/// The folder of unpacked packages in the cache. An entry is named by its archive's SHA-256, with
/// a suffix if it was derived from it, and holds `listing` and `files/`. Entries appear and vanish
/// by renaming, so readers take no lock.
class Store {
public:
    explicit Store(const Cache& cache) : root_(cache.store()) {}

    const fs::path& root() const { return root_; }
    fs::path entry(const std::string& name) const { return root_ / name; }
    fs::path files(const std::string& name) const { return root_ / name / "files"; }
    fs::path listing(const std::string& name) const { return root_ / name / "listing"; }
    /// Holds locks, and what their holders are making or removing.
    fs::path work() const { return root_ / "work"; }

    /// Null if the entry is absent or its listing is damaged.
    SharedContents read_contents(const std::string& name) const;
    /// Null, too, if a file is missing or has changed. Only a file with another time or mode
    /// than it was given is hashed, and it gets them back if its bytes are right.
    SharedContents load(const std::string& name) const;
    /// The same for many entries, on all cores.
    std::vector<SharedContents> load(const std::vector<std::string>& names) const;

    using Fill = std::function<PackageContents(Staging&)>;
    /// Loads an entry that still `holds`, or makes it while other processes that want it wait.
    SharedContents make_once(
        const std::string& name, Reporter& reporter, const Fill& fill,
        const std::function<bool()>& holds = [] { return true; }) const;

private:
    fs::path root_;
};

/// The sole right to make or remove one entry, among all processes.
class EntryLock {
public:
    /// Waits for it.
    EntryLock(const Store& store, std::string name, Reporter& reporter);
    EntryLock(const EntryLock&) = delete;
    EntryLock& operator=(const EntryLock&) = delete;
    ~EntryLock();

    /// A new name in the work folder. Whatever has it is a leftover once the lock is free.
    fs::path scratch() const;
    /// Removes the entry, if there is one.
    void evict() const;

    static fs::path lock_file(const Store& store, const std::string& name);
    /// The entry that something in the work folder belongs to.
    static std::string owner_of(const std::string& work_name);

private:
    const Store& store_;
    std::string name_;
    FileLock lock_;
};

} // namespace lockstep
