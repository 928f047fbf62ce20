#pragma once

#include "base/document/toml_value.hpp"
#include "interop/import/locks/selection.hpp"

#include <set>

// poetry.lock. From version 2.1 on, each package says which groups need it and where. An earlier
// one is a store of packages, from which the pyproject.toml beside it takes what it needs.

namespace lockstep::interop::locks {

/// `project` is the text of that pyproject.toml, if there is one.
void read_poetry_lock(const TomlValue& root, const std::optional<std::string>& project,
                      ForeignLock& lock);

} // namespace lockstep::interop::locks
