#pragma once

#include "cli/frame/invocation.hpp"

namespace lockstep::cli {

/// What a command line asks for. The values that were typed are in the options' variables.
struct CommandLine {
    std::string path = "lockstep";    ///< the command's names, such as `lockstep cache prune`
    const Command* command = nullptr; ///< the innermost one that was named, else the program
    Options options;                  ///< all that apply to it
    bool is_closed = false;           ///< further words would be for no command of lockstep's
    std::string reply;                ///< the help or the version, if that was asked for
    std::optional<Error> mistake;     ///< what is wrong with the command line
    std::optional<Error> empty_path;  ///< a failure of the command, once the line is right
};

/// `program` is the command whose subcommands are lockstep's commands.
CommandLine parse_command_line(const Command& program, const std::vector<std::string>& words,
                               Invocation& invocation);

} // namespace lockstep::cli
