#pragma once

#include "interop/import/locks/selection.hpp"

namespace lockstep::interop::locks {

/// The Python, requests and sources that lead a solve to a selection's packages. It holds no pin.
/// Remarks and places go to `import`.
ImportedSettings settings_for(const ForeignLock& lock, const Selection& selection,
                              const TargetSpec& target, Import& import);

/// The name of the package that a MatchSpec or a requirement is about, even if it is invalid.
std::string name_in_spec(std::string_view text, bool is_conda);

} // namespace lockstep::interop::locks
