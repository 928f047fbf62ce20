#pragma once

#include "compare/diff/snapshot.hpp"
#include "packages/sources.hpp"

namespace lockstep::pip {

/// The release of pip whose choices are predicted, and that the tests compare with.
inline constexpr std::string_view modelled_release = "26.2";

/// A chosen file whose requirements are unknown, and are taken to be none.
struct Unread {
    std::string project;
    std::string file;
    std::string reason;
};

/// Why pip would stop.
struct Failure {
    std::vector<std::string> demands; ///< those that clash, each with who makes it
    /// The requirement that no file meets, if one is enough for the failure.
    std::optional<pypi::Requirement> unmet;
};

struct Prediction {
    diff::Snapshot result; ///< without packages after a failure
    std::optional<Failure> failure;
    std::vector<Unread> unread;
    std::vector<std::string>
        rejected; ///< each `name version` that pip tries and gives up, in order
};

/// What `pip install` would put into an empty environment. It reads the spec's facts, `pypi` (whose
/// order matters), `constraints`, `indexes`, `find_links`, `prerelease` and `exclude_newer`, and
/// `python`, which must be a plain version. Throws Error if a source cannot list a project.
Prediction predict(const TargetSpec& spec, Sources& sources);

} // namespace lockstep::pip
