#pragma once

#include "lockfiles/foreign/import.hpp"

#include <filesystem>

namespace lockstep::foreign {

// What is done to an Import between reading it and merging it into a manifest.

/// Starts relative paths at `project` in place of `folder`, both absolute, and gives built-in
/// sources their names.
void adapt_locations(Import& import, const std::filesystem::path& folder,
                     const std::filesystem::path& project);

/// Adds what a later `file` gives. The requests of both count, as they do in pip; of two pins that
/// differ the later does, with a remark.
void combine_imports(Import& into, const Import& later, const std::string& file);

/// Moves everything into one target, which must be the only one of the import's scope.
void narrow_to_target(Import& import, const std::string& target);

/// Whether an address holds a password or token, not counting a variable.
bool holds_secret(const Import& import);

} // namespace lockstep::foreign
