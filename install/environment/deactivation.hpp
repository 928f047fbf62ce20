#pragma once

// A shell's activation is undone from a record, which the shell keeps in `LOCKSTEP_UNDO`.

#include "base/variables.hpp"

namespace lockstep {

/// The changes, and the record of what they do to the variables `before`.
VariableChanges with_undo_record(VariableChanges changes, const Variables& before);

/// What undoes the recorded activation; nothing if there is no readable record. A variable that has
/// been set again since keeps its value. A list such as PATH then loses the entries that activation
/// added, and gets back those that it took. If the loaded modules have changed since, this starts
/// the module system to unload those of the activation.
VariableChanges deactivation(const Variables& variables);

} // namespace lockstep
