#pragma once

#include "base/io/files.hpp"

#include <functional>
#include <memory>
#include <optional>
#include <variant>

namespace lockstep::cli {

class Invocation;

inline constexpr int exit_done = 0;
inline constexpr int exit_no = 1;
inline constexpr int exit_failure = 2;

/// An option (`--name`, `-n,--name`) or, without dashes, a positional argument.
struct Option {
    /// The variable that gets what was typed. A `bool` makes it a flag and a list collects every
    /// value; the others get the last. A path must not be empty.
    using Variable = std::variant<bool*, std::string*, std::optional<std::string>*, fs::path*,
                                  std::vector<std::string>*>;

    std::string name;
    Variable variable;
    std::string help;
    std::string value_name;           ///< shown in the help, such as `DIR`
    std::vector<std::string> choices; ///< empty to allow any value
    bool is_required = false;
    bool takes_rest = false; ///< a positional that takes every word from its first on

    bool is_positional() const { return !name.starts_with('-'); }
    bool is_flag() const { return std::holds_alternative<bool*>(variable); }
    bool is_list() const { return std::holds_alternative<std::vector<std::string>*>(variable); }
    std::string long_name() const { return name.substr(name.find(',') + 1); }
    /// What its variable holds. A flag that is set has one empty value.
    std::vector<std::string> values() const;
    void assign(const std::vector<std::string>& typed) const;
};

using Options = std::vector<Option>;

Option required(Option option);
Option rest(Option option);
Options joined(std::initializer_list<Options> groups);

/// A command as data, from which parsing, the help and completions follow.
struct Command {
    std::string name;
    std::vector<std::string> aliases;
    std::string summary; ///< one line
    std::string details; ///< closes the command's help: what it does, then examples
    Options options;
    std::vector<Command> subcommands;
    /// Gives the exit status. May be empty if there are subcommands.
    std::function<int(Invocation&)> run;
    /// If not 0, the exit status of every failure, whatever its code.
    int failure_status = 0;
    /// Written to stdout if the command fails once it is parsed, unless under `--json`.
    std::string failure_output;
};

/// A Command::run that owns the struct to which the command's options are bound.
template <typename Bound, typename Function>
std::function<int(Invocation&)> runs(Function function, const std::shared_ptr<Bound>& bound) {
    return [function, bound](Invocation& invocation) { return function(invocation, *bound); };
}

} // namespace lockstep::cli
