#pragma once

#include "base/document/toml_value.hpp"
#include "lockfiles/spec/target_spec.hpp"

namespace lockstep {

// What a manifest must satisfy and a lock need not, since a lock stays readable whatever its
// manifest said. Each throws a located Error.

/// Refuses a setting that was typed below a table such as `[variables]`, where TOML makes it an
/// entry of that table. `scope` is the document or a target's table, and `other_keys` are those
/// that it takes besides `settings()`.
void reject_misplaced_settings(const TomlValue& scope, const std::vector<std::string>& other_keys);

/// Checks the values of `[variables]` in `scope`, which is the document or a target's table.
void check_variable_texts(const TomlValue& scope);

/// Refuses variables that are made from each other. `own` is the target's table.
void reject_variable_cycle(const TargetSpec& spec, const TomlValue& document, const TomlValue& own);

/// Whether an entry of `[variables]` with this name is taken for a setting, unless it is written
/// `{ value = "..." }`.
bool is_setting_name(const std::string& name, const std::vector<std::string>& other_keys = {});

} // namespace lockstep
