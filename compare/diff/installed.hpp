#pragma once

#include "base/json.hpp"
#include "compare/diff/snapshot.hpp"

namespace lockstep::diff {

/// The files of one `.dist-info` or `.egg-info` folder; those that it lacks are empty.
struct InstalledProject {
    std::string folder;
    std::string metadata;
    std::string wheel;
    std::string record;
    std::string direct_url;
    std::string installer;
    bool is_requested = false;
};

/// What a venv or a conda environment says of itself.
struct InstalledFiles {
    std::string python;                               ///< its version, if a file tells it
    std::map<std::string, std::string> conda_records; ///< the contents of `conda-meta`, by path
    std::vector<InstalledProject> projects;
    std::optional<LockedTarget> lock; ///< if lockstep installed it
};

/// An environment that still holds just what lockstep installed reads as its lock. Throws Error.
Snapshot parse_environment(const InstalledFiles& files, const std::string& label);

// What the readers of other tools' records share.

/// "" for anything but a string.
std::string text_in(const Json& value);
std::vector<std::string> texts_in(const Json& value);
/// The Python project that a conda package installs according to the built-in name mapping.
std::optional<PackageName> expected_project(const conda::Record& record);
/// Reads the structure of PEP 610.
void take_direct_url(LockedPackage& package, const Json& direct_url);
/// Takes the leading numbers of a text such as `3.12.4.final.0`.
void take_python(Snapshot& side, std::string_view version);
/// Recognises the system and processor in a text such as `manylinux_2_28_x86_64`.
void take_platform(Snapshot& side, std::string_view words);
/// Sorts the packages, and keeps of their requirements those that are known to apply.
void finish_foreign(Snapshot& side);

} // namespace lockstep::diff
