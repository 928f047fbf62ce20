#pragma once

#include "base/document/fields.hpp"
#include "lockfiles/spec/target_spec.hpp"

namespace lockstep {

/// Every setting of a target. Reading a manifest, writing and reading a lock, and deciding
/// whether it is stale all follow this table. A default must never change: locks leave them out.
const Fields<TargetSpec>& settings();

/// Throws Error unless `name` can name a target, and so a folder.
void check_target_name(std::string_view name);

/// Built-in names are recognised in any letter case; other names and addresses keep theirs.
std::string parse_source(const std::string& text);

/// The normal form of a `python` setting. Throws Error.
std::string parse_python_setting(const std::string& text);

} // namespace lockstep
