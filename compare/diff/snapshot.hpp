#pragma once

#include "lockfiles/lock/lock.hpp"

#include <memory>
#include <set>
#include <span>

namespace lockstep::diff {

/// One side of a comparison: a set of packages, with whatever is known of how it came about.
struct Snapshot {
    enum class Origin {
        lock,
        prediction,  ///< what pip would install
        report,      ///< `pip install --report`
        environment, ///< a folder that any tool installed
        freeze,      ///< names and versions alone, as from `pip freeze`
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
    /// By project, the hashes of which pinned requirements allow any.
    std::map<std::string, std::set<Sha256>> allowed{};
    std::vector<std::string> notes{};   ///< how it was read, and what of it is left out
    std::shared_ptr<const Lock> lock{}; ///< the whole of which `target` is a section; may be null

    /// Whether `target.spec` is all that a solve was given, so that the solve can be repeated.
    bool has_settings() const { return origin == Origin::lock || origin == Origin::prediction; }
    /// The upload time of the side's newest file, so the earliest that the side can have been made.
    std::optional<Timestamp> latest_upload() const;
    /// The same for its whole lock, which was written no earlier and left this section as it is.
    std::optional<Timestamp> latest_upload_in_lock() const;
    std::span<const LockedTarget> lock_targets() const;
};

/// A side for each target of the lock.
std::vector<Snapshot> sides_of(Lock lock, const std::string& label);

// A comparison treats a part that a package's kind lacks like one that its side does not record.
const LockedFile& file_of(const LockedPackage& package);
const LockedConda& conda_of(const LockedPackage& package);
std::string_view commit_of(const LockedPackage& package);

/// The details of a Python archive, by how its name ends.
LockedPackage::Details wheel_or_sdist(LockedFile file);

// Each may give null.
const LockedPackage* package_named(const LockedTarget& target, Ecosystem ecosystem,
                                   std::string_view name);
/// The package of the same name and ecosystem, else one of the same project.
const LockedPackage* counterpart(const LockedTarget& target, const LockedPackage& package);
// What the readers of other tools' records share.

inline constexpr const char* readable_sides =
    "`diff` reads locks, environments, pinned requirements and `pip install --report`";

/// The Python project that a conda package installs according to the built-in name mapping.
std::optional<PackageName> expected_project(const conda::Record& record);
/// Takes the leading numbers of a text such as `3.12.4.final.0`.
void take_python(Snapshot& side, std::string_view version);
/// Recognises the system and processor in a text such as `manylinux_2_28_x86_64`.
void take_platform(Snapshot& side, std::string_view words);
/// Sorts the packages, and keeps of their requirements those that are known to apply.
void finish_foreign(Snapshot& side);

} // namespace lockstep::diff
