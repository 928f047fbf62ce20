#pragma once

#include <string>
#include <string_view>

namespace lockstep {

/// The first lines of a script that `interpreter` runs, ending in a line end. Where the kernel
/// could not read a plain `#!` line, for a long path or one with white space, they make the shell
/// start the interpreter. `arguments` is the rest of the `#!` line. `second_line` is the script's
/// next one, whose declaration of an encoding must stay among the first two.
std::string script_header(const std::string& interpreter, std::string_view arguments = {},
                          std::string_view second_line = {});

} // namespace lockstep
