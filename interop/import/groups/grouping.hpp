#pragma once

#include "interop/import/import.hpp"

#include <functional>

namespace lockstep::interop {

/// Reads one file for a scope. The requests of all the parts that it takes stand in `pypi` and
/// `conda`, and `parts` lists every part that the file has.
using ScopeReader = std::function<Import(const ImportScope&)>;

/// What a file gives, with a group for each of its parts: the requests that reading it with that
/// part adds. A chosen group becomes a default one, and a chosen extra belongs to the project
/// itself. Any other part is left out, with a note, if it cannot be read or would change what the
/// chosen ones get. No remark is repeated.
Import import_with_groups(const std::string& file, const ImportScope& scope,
                          const ScopeReader& read);

} // namespace lockstep::interop
