#pragma once

#include "lockfiles/manifest/request_names.hpp"

namespace lockstep {

// Each edit takes a manifest's bytes and gives new ones, with comments, order and layout kept.
// `file` names the manifest in errors, and tells its kind. An empty `target` means the shared
// lists. `group` is in normal form.

/// A request replaces the one for the same package and marker in its list, unless it is a bare
/// name. It ends a pin that it rules out, and outside any group it also gives its version to a
/// group's request that rules it out. In a pyproject.toml it goes into a standard list if other
/// tools can read it there. Throws Error for an invalid request.
std::string add_requests(std::string_view bytes, const std::string& file, const std::string& target,
                         Ecosystem list, const std::vector<std::string>& requests,
                         const std::string& group = {});

/// Without a target, removes packages from every list, the targets' too. With one, removes them
/// from its lists and adds shared ones to its `without`. `only` limits this to one kind of list,
/// and `group` to that group's. The pins of what is gone go too. Throws Error for a name that
/// nothing asks for.
std::string remove_requests(std::string_view bytes, const std::string& file,
                            const std::string& target, std::optional<Ecosystem> only,
                            const std::vector<std::string>& names, const std::string& group = {});

} // namespace lockstep
