#pragma once

#include "install/plan/file_plan.hpp"

namespace lockstep {

/// Ends the names of one Python's bytecode entries in the store. The tree must have a Python.
std::string python_key(const TreeRequest& request);

/// The plan that adds hash-checked bytecode to the tree of `plan`, for its Python sources that have
/// none. Bytecode that the store lacks is first made by the plan's own Python, for whose path
/// `python` is then called once. Sources that do not compile are left without.
FilePlan plan_bytecode(const FilePlan& plan, const TreeRequest& request,
                       const std::function<fs::path()>& python, const PackageSupply& supply);

/// The bytecode, from the store or made for it, of sources that lie in a tree and belong to no
/// package. `digest` stands for their bytes. Throws Error if the tree's Python does not run here.
StoredPackage compile_loose_sources(const std::vector<std::string>& paths, const Sha256& digest,
                                    const fs::path& tree, const TreeRequest& request,
                                    const PackageSupply& supply);

} // namespace lockstep
