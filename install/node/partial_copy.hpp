#pragma once

// A partial copy of a generation has real files for what Python reads as it starts, and symlinks
// into the generation for all else. The real ones are the start file's, the bytecode file, the
// interpreter, and the large libraries that earlier programs have loaded.
//
// hook/node.py notes those in `uses/started-UID`, a line each. A line `GENERATION<tab>PATH` names a
// file or folder that a program has found changed, and which a copy must therefore not hide.

#include "install/environment/generation.hpp"
#include "install/environment/prefix.hpp"

#include <set>

namespace lockstep {

/// What this user's programs have noted of a generation, and what is open for editing there.
struct EarlierStarts {
    std::set<std::string> libraries;
    std::set<std::string> changed;
    std::set<std::string> edited_packages;

    static EarlierStarts of(const Prefix& prefix, const std::string& generation);
    /// Differs between two that a copy cannot both serve.
    std::string variant() const;
};

struct PartialCopyRequest {
    const Prefix& prefix;
    std::string generation;
    const LockedTarget& target;
    const EarlierStarts& starts;
};

/// Makes the copy beside `link`, and that symlink. Each file is checked against the inventory.
/// Takes at most half of the free space. Throws Error with the code `hash_mismatch` if a file of
/// the generation is damaged, and with `invalid_input` if only its start file is.
void make_partial_copy(const PartialCopyRequest& request, const fs::path& link);

} // namespace lockstep
