#pragma once

#include "cli/invocation.hpp"

namespace lockstep::cli {

struct CommandLine {
    const Command* command = nullptr; ///< null if none was named
    Arguments arguments;
    std::string reply;            ///< the help or the version, if that was asked for
    std::optional<Error> mistake; ///< what is wrong with the command line
};

/// The options that every command takes, before or after its name.
std::vector<Option> shared_options();

CommandLine parse_command_line(const std::vector<Command>& commands,
                               const std::vector<std::string>& words);

} // namespace lockstep::cli
