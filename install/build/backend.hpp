#pragma once

#include "install/tree.hpp"

namespace lockstep {

/// A project's `[build-system]`, or the setuptools default of PEP 517.
struct BuildSystem {
    std::vector<pypi::Requirement> requirements;
    std::string backend;
    std::vector<std::string> backend_path;
};

/// Throws Error with the code `invalid_source`, also for a folder that holds no Python project.
BuildSystem read_build_system(const fs::path& source_folder);

// Each of the following runs the package's code, in an environment of `package.build_packages()`
// with the target's `[build.NAME]` settings, and tells the reporter so. `target` is one that this
// machine can run; only its `spec` and `python` are read. `package.version` may be empty. Answers
// are cached by all their inputs. A failure is an Error with the code `process` that shows the end
// of the log, its path and the likely cause.

/// What `get_requires_for_build_wheel`, or its twin for an editable, asks for.
std::vector<pypi::Requirement> dynamic_build_requirements(const LockedTarget& target,
                                                          const LockedPackage& package,
                                                          const PackageSupply& supply);

/// The text of the METADATA that the package's wheel will have.
std::string prepared_metadata(const LockedTarget& target, const LockedPackage& package,
                              const PackageSupply& supply);

/// Builds the wheel, or the editable one, and gives its path in the cache.
fs::path built_wheel(const LockedTarget& target, const LockedPackage& package,
                     const PackageSupply& supply);

} // namespace lockstep
