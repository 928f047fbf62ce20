#pragma once

#include "install/plan/file_plan.hpp"
#include "install/tree/inventory.hpp"

namespace lockstep {

/// A script that a conda package wants run when it is installed.
struct LinkScript {
    const LockedPackage* package = nullptr;
    std::string path; ///< relative to the tree
};

/// The scripts of the `allowed` packages, in the order in which they run. Warns of the others.
std::vector<LinkScript> allowed_link_scripts(const FilePlan& plan,
                                             const std::vector<std::string>& allowed,
                                             Reporter& reporter);

/// Runs a script in a tree that lies at its prefix. Throws Error if it fails.
void run_link_script(const LinkScript& script, const TreeLayout& layout, const Variables& given,
                     Reporter& reporter);

/// Brings the inventory up to date with what scripts have made, changed or removed, gives those
/// files a fixed time and mode, and lists the tree's folders.
std::vector<std::string> adopt_script_output(const OutputFolder& tree, Inventory& inventory);

} // namespace lockstep
