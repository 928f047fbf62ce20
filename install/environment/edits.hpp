#pragma once

#include "install/environment/prefix.hpp"

#include <set>

namespace lockstep {

// A package that is open for editing has private, writable files in one generation, whose
// `.lockstep-edited` names it. The functions that change anything need the prefix's lock.

std::set<std::string> edited_packages(const fs::path& folder);

/// The installed packages that go by a name, on PyPI or in conda. Throws Error if there is none.
std::set<std::string> packages_named(const LockedTarget& target, const std::string& name);
/// The outermost folders, or else files, that hold these packages' code; relative and sorted.
std::vector<std::string> code_places(const fs::path& folder, const std::set<std::string>& packages);

/// Replaces the hard links of these packages with copies, and adds them to the edited ones.
void open_for_editing(const Prefix& prefix, const std::string& generation,
                      const std::set<std::string>& packages);

/// Opens in the generation `to` what is open in `from`, with the changes made there, unless it is
/// among the `ended` or is now another file of the lock. Closes the rest.
void carry_edits(const Prefix& prefix, const std::string& from, const std::string& to,
                 const std::set<std::string>& ended, Reporter& reporter);

} // namespace lockstep
