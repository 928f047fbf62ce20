#pragma once

#include "install/store/supply.hpp"

namespace lockstep {

/// Examines each of `candidates`, which are paths or names on PATH, and gives the first that the
/// section can be installed on: a CPython of the locked minor version, on which every locked marker
/// comes out as it did and which every package supports. Throws Error with each one's fault.
SystemPython choose_system_python(const LockedTarget& target,
                                  const std::vector<std::string>& candidates,
                                  const Variables& variables);

/// The programs on PATH that might be the section's Python, in PATH's order, each once.
std::vector<std::string> pythons_on_path(const LockedTarget& target, const Variables& variables);

/// Changes when the interpreter is replaced, and costs no start of it. Empty if it is absent.
std::string interpreter_stamp(const fs::path& executable);

} // namespace lockstep
