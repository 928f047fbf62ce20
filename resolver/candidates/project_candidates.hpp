#pragma once

#include "resolver/candidates/python_scope.hpp"
#include "resolver/candidates/rules.hpp"

namespace lockstep::resolver {

/// What becomes of the sdists below a release that needs no build. solve/old_sdists decides.
enum class OldSdists { put_off, barred, allowed };

/// Where a project's candidates may come from, besides its indexes.
struct ProjectOrigins {
    /// The URLs that other packages' metadata names, each with whether it is on offer.
    std::map<std::string, bool> urls;
    bool stand_ins = true; ///< whether conda's builds may meet requirements on it
    /// The projects on which a wheel's requirements also hold for conda's build of its version.
    std::set<std::string> heeded;
    OldSdists old_sdists = OldSdists::put_off;
    std::optional<pypi::Version> newer_than; ///< for a trial, which leaves out the other releases
};

/// Whether `only-binary` rules out the project's sdists. As in pip, one that is named by its
/// address is taken all the same.
bool bars_sdists(const TargetSpec& spec, const std::string& project);

/// Starts on the pages that `list_project` will read first.
void prefetch_project(const std::string& project, const Rules& rules,
                      const PythonScope* python = nullptr);

/// Fills a project, whose conda twins are set, with the best wheel of each version, else its sdist,
/// and with a stand-in for each version that conda has. Best first: the preference, then the
/// index's versions from the newest, each as a wheel, as conda's build and as an sdist, then
/// versions that only conda has.
void list_project(Package& package, const Rules& rules, const PythonScope& python,
                  const ProjectOrigins& origins);

/// Gives a source candidate its release, and its version and metadata if they are known, unless it
/// is put off. Throws Error.
void read_source(Candidate& candidate, const Package& package, const Rules& rules);

} // namespace lockstep::resolver
