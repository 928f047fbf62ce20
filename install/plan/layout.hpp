#pragma once

#include "install/plan/request.hpp"

#include <string>

namespace lockstep {

/// Where things go in one tree. Paths are relative to it, and empty in a tree without Python.
struct TreeLayout {
    std::string prefix; ///< absolute
    std::string python;
    std::string site_packages;
    std::string headers;

    /// Has no Python if the section's is not among `packages`.
    static TreeLayout of(const TreeRequest& request, const std::vector<StoredPackage>& packages);

    std::string absolute(const std::string& path) const { return prefix + '/' + path; }
    /// Where a member of a package belongs. Throws Error if it has no place.
    std::string place(const StoredPackage& package, const std::string& member) const;
};

/// `3.12` for `3.12.4`.
std::string minor_version(std::string_view version);

/// The conda package `python`, or null.

const LockedPackage* find_python(const LockedTarget& target);

/// TreeLayout::site_packages, without any package at hand.
std::string site_packages_of(const LockedTarget& target, const TreeOptions& options);

/// Whether the package's files go where its environment's Python says.
bool needs_python(const StoredPackage& package);

} // namespace lockstep
