#pragma once

#include "base/reporter.hpp"
#include "lockfiles/lock/lock.hpp"
#include "packages/sources.hpp"

#include <functional>
#include <set>
#include <variant>

namespace lockstep {

class SourceReader;

struct ResolveRequest {
    TargetSpec spec;
    /// Its pins are kept where they still fit. May be null.
    const LockedTarget* previous = nullptr;
    /// Conda or project names whose pins are let go.
    std::vector<std::string> upgrade;
    /// Conda packages of these names must match, if they are needed at all.
    std::vector<conda::MatchSpec> conda_constraints;
    /// Projects that must come from conda, and never as a wheel.
    std::set<std::string> conda_only;
    /// False leaves out the hashes and sizes that would take a request, for a trial solve.
    bool identify_files = true;
    /// Why a conda build, or a project's version on an index, does not suit the target; "" if it
    /// does. Either may be unset.
    std::function<std::string(const conda::Record&)> object_to_build;
    std::function<std::string(const std::string&, const pypi::Version&)> object_to_release;
    /// The manifest's top-level settings, so that advice need not repeat them. May be null.
    const TargetSpec* shared = nullptr;
    /// If null, nothing is known of source packages but what `previous` records.
    SourceReader* source_reader = nullptr;
};

/// Something that the user should hear about a solution.
struct Notice {
    bool is_warning = false;
    std::string message;
    std::string hint;
};

/// A source package of a solution.
struct SourceChoice {
    std::string name;
    std::string reason;  ///< why it is not a wheel; empty if its source code was asked for
    std::string way_out; ///< how to do without building it; may be empty
};

struct Solution {
    LockedTarget target; ///< its source packages have no build environments yet
    std::vector<Notice> notices;
    std::vector<SourceChoice> sources{}; ///< in the order of decision
};

/// Why no set of packages fits.
struct Conflict {
    std::vector<std::string> causes; ///< a sentence each, from the requests down
    std::string hint;
    std::set<std::string> packages;  ///< the conda and project names that take part
    std::set<std::string> contested; ///< those of them that are wanted at different versions
};

using Resolution = std::variant<Solution, Conflict>;

/// Solves one target over conda packages and wheels together. The solution is the best one in a
/// fixed order of decisions, so it does not depend on what was cached or how fast it arrived.
/// Throws Error only if a source cannot answer about a package that the result depends on.
Resolution resolve(const ResolveRequest& request, Sources& sources, Reporter& reporter);

} // namespace lockstep
