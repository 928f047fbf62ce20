#pragma once

#include "base/scanner.hpp"

#include <string>
#include <string_view>

namespace lockstep::conda {

// A pattern is a glob with `*`, or a regular expression between `^` and `$` (CEP 29).

/// Reads a regular expression from its `^` to its `$`. Fails if it cannot be used.
std::string_view read_regex(Scanner& scanner);
/// A regular expression that cannot be used matches nothing.
bool pattern_matches(const std::string& pattern, const std::string& text);

} // namespace lockstep::conda
