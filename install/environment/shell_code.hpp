#pragma once

#include "install/tree/activation.hpp"

namespace lockstep {

enum class ShellFamily { posix, fish, csh };

/// Any shell but `fish`, `csh` and `tcsh` counts as a POSIX one.
ShellFamily shell_family(std::string_view name);

/// Commands that make the changes, in which no value can act as code.
std::string shell_code(const VariableChanges& changes, ShellFamily family);

/// Commands that define `deactivate`, which evaluates what `program shell-hook --deactivate` prints
/// and then gives way to the `deactivate` that it had hidden, such as a venv's.
std::string deactivate_definition(const fs::path& program, ShellFamily family);

} // namespace lockstep
