#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

/// Environment variables. Libraries are given them, and never read the process's own.
using Variables = std::map<std::string, std::string, std::less<>>;
/// Variables to set, or to unset where there is no value.
using VariableChanges = std::map<std::string, std::optional<std::string>, std::less<>>;

/// Empty when the variable is unset.
std::string variable(const Variables& variables, std::string_view name);
Variables with_changes(Variables variables, const VariableChanges& changes);
/// Whether a shell can hold a variable of this name.
bool is_variable_name(std::string_view name);
/// `MY_LAB` for `my-lab`.
std::string in_variable_spelling(std::string_view text);

/// Replaces each `${NAME}`. Throws Error for one that is unset.
std::string expand_variables(std::string_view text, const Variables& variables);
/// The names in each `${NAME}` of a text.
std::vector<std::string> referenced_variables(std::string_view text);

} // namespace lockstep
