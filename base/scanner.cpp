#include "base/scanner.hpp"

#include "base/error.hpp"
#include "base/secrets.hpp"

#include <fmt/format.h>

namespace lockstep {

std::string in_backticks(std::string_view text) {
    constexpr std::size_t longest = 200;
    std::string shown = without_secrets(text);
    if (shown.size() > longest) {
        shown.resize(longest);
        shown += "...";
    }
    return fmt::format("`{}`", replace_all(printable(shown), "\n", "\\n"));
}

void Scanner::fail(const std::string& problem, std::string hint) const {
    throw Error(ErrorCode::invalid_input,
                fmt::format("invalid {} {}", kind_, in_backticks(trim(text_))), {problem},
                std::move(hint));
}

void Scanner::expected(std::string_view what, std::string hint) const {
    if (without_secrets(text_) != text_) {
        // Cut in two, a secret could no longer be recognised.
        fail(fmt::format("expected {}", what), std::move(hint));
    }
    const auto before = trim(since(0));
    const auto found = trim(rest());
    fail(fmt::format("expected {}{}, found {}", what,
                     before.empty() ? "" : " after " + in_backticks(before),
                     found.empty() ? "nothing" : in_backticks(found)),
         std::move(hint));
}

void Scanner::check_nesting(int depth) const {
    if (depth > max_nesting) {
        fail(fmt::format("parentheses nest more than {} deep", max_nesting));
    }
}

} // namespace lockstep
