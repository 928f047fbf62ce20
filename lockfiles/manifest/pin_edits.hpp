#pragma once

#include "base/document/toml_editor.hpp"
#include "lockfiles/manifest/request_names.hpp"

namespace lockstep {

// Edits of the pins in a valid manifest. An empty `target` means the shared tables and every
// target's; with a name, a shared pin stays for the other targets.

/// Ends each pin that no request for its package admits.
void release_pins(TomlEditor& editor, const std::string& target,
                  const std::vector<pypi::Requirement>& requests);
void release_pins(TomlEditor& editor, const std::string& target,
                  const std::vector<conda::MatchSpec>& requests);

/// Ends the pins of a package, in the table of one kind or in both.
void remove_pins(TomlEditor& editor, const std::string& target, std::optional<Ecosystem> only,
                 const std::string& name);

} // namespace lockstep
