#pragma once

#include "base/viewed.hpp"

#include <string>
#include <string_view>

// What comes along when the output of pip, uv or conda is copied from a terminal or a notebook.

namespace lockstep::interop {

/// The text without the codes by which a terminal colours it.
std::string without_colours(std::string_view text);

/// What follows the prompt that a line starts with, or "".
std::string_view command_at_prompt(std::string_view line LOCKSTEP_VIEWED);

/// Whether a line is a notice of the tool's, or a prompt with at most a command that lists
/// packages. A prompt with any other command is not.
bool is_terminal_line(std::string_view line);

/// YAML or JSON with each such line left empty. An indented line belongs to the document.
std::string without_terminal_lines(std::string_view text);

/// The series of the Python that uv names above a listing, such as `3.12`, or "".
std::string python_named_by_uv(std::string_view text);

} // namespace lockstep::interop
