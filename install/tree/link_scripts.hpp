#pragma once

#include "install/plan/file_plan.hpp"
#include "install/tree/inventory.hpp"

namespace lockstep {

/// Runs a script in a tree that lies at its prefix. Throws Error if it fails.
void run_link_script(const LinkScript& script, const TreeLayout& layout, const Variables& given,
                     Reporter& reporter);

/// Brings the inventory up to date with what scripts have made, changed or removed, gives those
/// files a fixed time and mode, and lists the tree's folders.
std::vector<std::string> adopt_script_output(const OutputFolder& tree, Inventory& inventory);

} // namespace lockstep
