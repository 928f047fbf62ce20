#pragma once

#include "cli/parser.hpp"

namespace lockstep::cli {

/// The command line, taken apart just far enough to know which command's options apply.
struct Outline {
    std::string path = "lockstep";
    const Command* command = nullptr;
    const std::vector<Command>* choices = nullptr;
    std::vector<Option> options = shared_options();
    std::vector<std::string> words; ///< without the command's names and the rest
    std::vector<std::string> rest;
    std::string unknown_command;

    const Option* rest_option() const;
    /// The option that `word` names, if it takes a value; else null.
    const Option* option_with_value(std::string_view word) const;
    void enter(const Command& next);
};

Outline outline_of(const std::vector<Command>& commands, const std::vector<std::string>& words);

/// An option's long name.
std::string key_of(const Option& option);

} // namespace lockstep::cli
