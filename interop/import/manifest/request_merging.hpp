#pragma once

#include "base/document/toml_editor.hpp"
#include "lockfiles/spec/target_spec.hpp"

namespace lockstep::interop {

// Each adds requests to the manifest's list at `path`, in their normal form. Those with a version
// or an address replace the entries for their package and marker, whose extras stay. The result
// says what was replaced, as "`a==1` with `a==2`".

std::vector<std::string> merge_requests(TomlEditor& editor, const TomlPath& path,
                                        const std::vector<pypi::Requirement>& requests);
std::vector<std::string> merge_requests(TomlEditor& editor, const TomlPath& path,
                                        const std::vector<conda::MatchSpec>& requests);

} // namespace lockstep::interop
