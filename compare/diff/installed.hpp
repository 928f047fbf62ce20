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

/// Reads what `pip install --report` writes. Throws Error.
Snapshot parse_report(const Json& report);

} // namespace lockstep::diff
