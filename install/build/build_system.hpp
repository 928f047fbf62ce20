#pragma once

#include "base/io/files.hpp"
#include "packages/pypi/requirement.hpp"

namespace lockstep {

/// A project's `[build-system]`, or the setuptools default of PEP 517.
struct BuildSystem {
    std::vector<pypi::Requirement> requirements;
    std::string backend;
    std::vector<std::string> backend_path;
};

/// Throws Error with the code `invalid_source`, also for a folder that holds no Python project.
BuildSystem read_build_system(const fs::path& source_folder);

} // namespace lockstep
