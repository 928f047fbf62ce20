#pragma once

#include <functional>
#include <string>
#include <vector>

namespace lockstep::cli {

class Invocation;

inline constexpr int exit_done = 0;
inline constexpr int exit_no = 1;
inline constexpr int exit_failure = 2;

/// An option (`--name`, `-n,--name`) or, without dashes, a positional argument.
struct Option {
    enum class Takes {
        nothing,
        one,
        many, ///< an option may be repeated; a positional takes all that are left
        rest, ///< a positional that takes every word from its first on, options included
    };

    std::string name;
    std::string help;
    Takes takes = Takes::nothing;
    std::string value_name;           ///< shown in the help, such as `DIR`
    std::vector<std::string> choices; ///< empty to allow any value
    bool required = false;

    bool is_positional() const { return !name.starts_with('-'); }
};

/// A command as data, so that only the parser includes CLI11.
struct Command {
    std::string name;
    std::vector<std::string> aliases;
    std::string summary; ///< one line
    std::string details; ///< closes the command's help: what it does, then examples
    std::vector<Option> options;
    std::vector<Command> subcommands;
    /// Gives the exit status. May be empty if there are subcommands.
    std::function<int(Invocation&)> run;
    /// If not 0, the exit status of every failure, whatever its code.
    int failure_status = 0;
};

/// Every command, in the order of the help.
std::vector<Command> all_commands();

} // namespace lockstep::cli
