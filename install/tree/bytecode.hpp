#pragma once

#include "install/plan/file_plan.hpp"

namespace lockstep {

/// The plan that adds hash-checked bytecode to the tree of `plan`, for its Python sources that have
/// none. Bytecode that the store lacks is first made by the plan's own Python, for whose path
/// `python` is then called once. Sources that do not compile are left without.
FilePlan plan_bytecode(const FilePlan& plan, const TreeOptions& options,
                       const std::function<fs::path()>& python, const PackageSupply& supply);

} // namespace lockstep
