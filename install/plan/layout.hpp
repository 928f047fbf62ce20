#pragma once

#include "install/plan/request.hpp"

#include <string>

namespace lockstep {

/// The start-up hook in site-packages: a `.pth` file, and the package that it imports.
constexpr const char* hook_starter_name = "00-lockstep.pth";
constexpr const char* hook_package_name = "_lockstep_startup";
constexpr std::size_t hook_module_count = 9;
/// At the tree's root and after `bin` on PATH. Its scripts keep another Python's pip from being
/// found. It has the hook's name, which is_ignored knows.
constexpr const char* pip_scripts_folder = hook_package_name;
constexpr std::size_t pip_script_count = 3;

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
