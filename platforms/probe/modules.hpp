#pragma once

// Environment modules, through Lmod or Environment Modules.

#include "base/variables.hpp"

namespace lockstep {

/// The full names of those that are loaded, in their order.
std::vector<std::string> loaded_modules(const Variables& variables);

/// The full name under which `module` is loaded, as `cuda/12.8` for `cuda`; else `module` itself.
std::string full_module_name(const std::string& module, const Variables& variables);
/// The modulefile that it was loaded from, or "".
std::string module_file(const std::string& module, const Variables& variables);

/// What loading the modules changes in `variables`. Starts no program if all are loaded already.
/// Throws Error if one cannot be loaded, or there is no module system.
VariableChanges module_changes(const std::vector<std::string>& modules, const Variables& variables);

/// What unloading the modules changes in `variables`, or nothing where that fails.
VariableChanges unloading_changes(const std::vector<std::string>& modules,
                                  const Variables& variables);

/// Whether a module system keeps its own account of what is loaded in this variable.
bool is_module_bookkeeping(std::string_view name);

/// `variables` with the modules loaded, or nothing where that fails.
std::optional<Variables> try_with_modules(const std::vector<std::string>& modules,
                                          const Variables& variables);

/// Gives `other` all that the modules set, as the `user`'s module system loads them, whether or not
/// the user has them loaded. Throws as module_changes does.
Variables with_module_effects(const std::vector<std::string>& modules, const Variables& user,
                              Variables other);

} // namespace lockstep
