#pragma once

#include "project/environment/choice.hpp"
#include "project/environment/kernelspecs.hpp"

namespace lockstep {

struct KernelOptions {
    EnvironmentChoice choice;
    std::string name; ///< empty for one that is made from the project's folder
};

struct RegisteredKernel {
    Kernelspec spec;
    fs::path folder;
};

/// `lockstep kernel`: syncs if need be, and gives Jupyter a kernel that `lockstep kernel --start`
/// starts with the same options. Throws Error if the environment lacks ipykernel, or if the name
/// is that of a kernel which lockstep did not write for this project.
RegisteredKernel register_kernel(const KernelOptions& options, const Session& session);

/// `lockstep kernel --remove`: the kernel of that name, else the project's for the session's
/// `--target`, else all of the project's. Gives those that went.
std::vector<FoundKernel> remove_kernels(const KernelOptions& options, const Session& session);

} // namespace lockstep
