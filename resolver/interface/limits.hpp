#pragma once

#include "resolver/interface/alignment.hpp"

#include <functional>

namespace lockstep {

/// A candidate or a locked package, as a limit sees it.
struct PackageOffer {
    Ecosystem ecosystem = Ecosystem::pypi;
    std::string name;
    std::vector<std::string> projects; ///< those that it installs, the main one first
    PackageVersion version;
    std::string build{}; ///< a conda package's
    bool is_source = false;

    static PackageOffer of(const LockedPackage& package);
    Subject subject() const;
};

/// Rules out versions of a package for one solve, whatever the manifest allows. It asks for no
/// package, so it holds wherever that one is absent.
struct VersionLimit {
    std::string reason; ///< follows a version that it rules out, as in "ruled out by ..."
    std::function<bool(const PackageOffer&)> covers;
    std::function<bool(const PackageOffer&)> allows; ///< asked only of what it covers

    bool bars(const PackageOffer& offer) const { return covers(offer) && !allows(offer); }
};

/// The operand of `--upgrade-package`: a conda or project name, and perhaps the versions to move it
/// to. Those may be written as for pip or as for conda, whichever kind of package is locked.
struct VersionRequest {
    std::string text; ///< as it was typed
    std::string name;
    // The versions in each language that can read them. Both are absent for a bare name.
    std::optional<pypi::SpecifierSet> specifiers{};
    std::optional<conda::MatchSpec> spec{};

    /// Throws a usage Error.
    static VersionRequest parse(std::string_view text);

    bool has_versions() const { return specifiers || spec; }
    VersionLimit limit() const;
};

} // namespace lockstep
