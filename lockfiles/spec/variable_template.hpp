#pragma once

#include "base/error.hpp"
#include "base/os/process.hpp"
#include "lockfiles/spec/target_spec.hpp"

namespace lockstep {

/// A piece of a value in `[variables]`. It comes to the first of these that applies:
///
/// 1. `before`, the value of `name`, and `after`, if that value is set and not empty;
/// 2. `fallback`, if there is one;
/// 3. the pieces of `otherwise`, if there are any;
/// 4. "" if the value is empty, and an error if it is unset.
struct VariablePart {
    std::string name;   ///< empty for plain text, which is then `fallback`
    std::string before; ///< with `after`, the separator beside a variable's own name
    std::string after;
    std::optional<std::string> fallback;
    std::vector<VariablePart> otherwise{}; ///< a default that names variables: `${A:-${B}/c}`
    bool operator==(const VariablePart& other) const;
};

struct VariableTemplate {
    std::string name;
    std::vector<VariablePart> parts;
};

/// The name that stands for the environment's folder, whatever variable has that name.
inline constexpr std::string_view prefix_variable = "PREFIX";

/// In the order of evaluation: each follows the others that it refers to. `${PREFIX}` is a part
/// named PREFIX. `A = "${A}"` changes nothing, and is left out.
///
/// Never throws, since a lock may hold any text: a `$` that a manifest could not hold is plain
/// text, and so is each value in a cycle.
std::vector<VariableTemplate> variable_templates(const TargetSpec& spec);

/// The parts of one value, read as `variable_templates` reads it.
std::vector<VariablePart> variable_parts(const std::string& name, std::string_view text);

/// The names that `parts` refer to, in their defaults too.
std::set<std::string> names_needed(const std::vector<VariablePart>& parts);

/// The value among `variables`, in an environment at `prefix`. Throws Error for an unset name.
std::string evaluate(const VariableTemplate& variable, const Variables& variables,
                     const std::string& prefix);
/// The value if no variable has a part in it. `${PREFIX}` counts as one unless `prefix` is given.
std::optional<std::string> fixed_value(const VariableTemplate& variable,
                                       const std::optional<std::string>& prefix = {});
/// What `evaluate` throws when `variable` needs the name `unset`.
Error unset_variable(const std::string& variable, const std::string& unset);

/// Throws Error, with the line to write, unless a manifest may hold `name = "text"`.
void check_variable_text(const std::string& name, std::string_view text);
/// Names of which each refers to the next and the last to the first; empty if there are none.
std::vector<std::string> variable_cycle(const std::map<std::string, std::string>& variables);

/// A manifest's text for another tool's value, in which `$NAME` is a reference too. In the
/// value of a secret, only a name in capitals is.
std::string imported_variable_text(const std::string& name, std::string_view text);

} // namespace lockstep
