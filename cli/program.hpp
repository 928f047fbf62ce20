#pragma once

// cli/ is the command line, and does all the printing. It holds no rule: a command binds its
// options, calls a workflow of project/ and renders the outcome.
//
//   frame/     Command and Option, which describe a command as data; the parser, the only file that
//              knows CLI11; the help; Invocation, a Session with the shared options; Console,
//              through which all output goes and which hides secrets; and how an exception becomes
//              an Error
//   render/    outcomes that several commands show, as text, JSON, Markdown or HTML
//   commands/  a file for each command or pair, with its help, options and what only it shows
//
// run_program builds every Command, whose options point into a struct that the command owns. The
// parser finds the command and fills that struct and the Invocation. The command then runs, and
// gives the exit status. While its workflow runs, the Session's hooks render each step that ends.
// Whatever is thrown is printed here, once.
//
// A new command is a file in commands/ and a line in each of commands/commands.hpp and .cpp. Its
// help and completions follow from that.

#include <string>
#include <vector>

namespace lockstep::cli {

/// Runs the command that `words` name. Gives the exit status, or ends the process with status 0.
int run_program(const std::vector<std::string>& words);

} // namespace lockstep::cli
