#pragma once

#include "lockfiles/lock/lock.hpp"

#include <set>

namespace lockstep::diff {

/// One side of a comparison: a set of packages, with whatever is known of how it came about.
struct Snapshot {
    enum class Origin {
        lock,
        prediction,  ///< what pip would install
        report,      ///< `pip install --report`
        environment, ///< a folder that any tool installed
        listing,     ///< names and versions alone, as from `pip freeze`
        foreign,     ///< another tool's lock, read for one target
    };

    std::string label; ///< what messages call it
    Origin origin = Origin::lock;
    /// What the origin does not record is empty. An installed wheel's `file` is put together from
    /// its WHEEL file.
    LockedTarget target;
    bool knows_platform = true;
    /// Whether the requirements of some package are unknown, so that packages may be missing.
    bool is_partial = false;
    bool has_nameless_folder = false; ///< as in the line `-e .`
    /// By project, a digest of the files that an installed wheel's RECORD lists.
    std::map<std::string, Sha256> contents;
    /// By project, the hashes of which a listing allows any.
    std::map<std::string, std::set<Sha256>> allowed{};
    std::vector<std::string> notes{}; ///< how it was read, and what of it is left out

    /// Whether `target.spec` is all that a solve was given, so that the solve can be repeated.
    bool has_settings() const { return origin == Origin::lock || origin == Origin::prediction; }
    /// The side was made no earlier than this.
    std::optional<Timestamp> latest_upload() const;
};

// A comparison treats a part that a package's kind lacks like one that its side does not record.
const LockedFile& file_of(const LockedPackage& package);
const LockedConda& conda_of(const LockedPackage& package);
std::string_view commit_of(const LockedPackage& package);

/// The details of a Python archive, by how its name ends.
LockedPackage::Details wheel_or_sdist(LockedFile file);

/// The package of the same name and ecosystem, else one of the same project. May be null.
const LockedPackage* counterpart(const LockedTarget& target, const LockedPackage& package);
} // namespace lockstep::diff
