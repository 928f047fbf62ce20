#pragma once

#include "interop/import/import.hpp"
#include "lockfiles/manifest/literal_secrets.hpp"

#include <filesystem>

namespace lockstep::interop {

// What is done to an Import between reading it and merging it into a manifest.

/// Starts relative paths at `project` in place of `folder`, both absolute, and gives built-in
/// sources their names.
void adapt_locations(Import& import, const std::filesystem::path& folder,
                     const std::filesystem::path& project);

/// Adds what a later `file` gives. The requests of both count, as they do in pip; of two pins or
/// values that differ the later does, and the earlier is a loss.
void combine_imports(Import& into, const Import& later, const std::string& file);

/// The shared settings, under those of one target.
ImportedSettings settings_of_target(const Import& import, const std::string& target);

/// Moves everything into one target, which must be the only one of the import's scope.
void narrow_to_target(Import& import, const std::string& target);

/// Gives each address the login that it has in `text`, a lock. Its reader drops logins, since the
/// addresses of one source must compare equal.
void restore_logins(Import& import, std::string_view text);

/// Puts a `${NAME}` in place of every secret.
void name_secrets(Import& import, SecretNamer& namer);

} // namespace lockstep::interop
