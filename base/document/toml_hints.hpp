#pragma once

#include <string>
#include <string_view>

namespace lockstep {

/// How to mend `text`, in whose `line` toml++ has found `problem`.
std::string toml_syntax_hint(std::string_view text, unsigned line, std::string_view problem);

} // namespace lockstep
