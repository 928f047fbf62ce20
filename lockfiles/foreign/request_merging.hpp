#pragma once

#include "lockfiles/target_spec.hpp"
#include "lockfiles/toml_editor.hpp"

namespace lockstep::foreign {

// Each adds requests to the manifest's list at `path`, in their normal form. Those with a version
// or an address replace the entries for their package and marker, whose extras stay. The result
// says what was replaced, as "`a==1` with `a==2`".

std::vector<std::string> merge_requests(TomlEditor& editor, const TomlPath& path,
                                        const std::vector<pypi::Requirement>& requests);
std::vector<std::string> merge_requests(TomlEditor& editor, const TomlPath& path,
                                        const std::vector<conda::MatchSpec>& requests);

} // namespace lockstep::foreign
