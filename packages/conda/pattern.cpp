#include "packages/conda/pattern.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <map>
#include <memory>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

namespace lockstep::conda {
namespace {

/// A channel chooses the expression, so a match may take only so many steps before it fails.
constexpr std::string_view step_limit = "(*LIMIT_MATCH=100000)";

/// An expression in PCRE2's syntax, which has all of Python's that a version or a build could need.
class Regex {
public:
    explicit Regex(std::string_view pattern) {
        const std::string limited = std::string(step_limit).append(pattern);
        int error = 0;
        PCRE2_SIZE offset = 0;
        code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(limited.data()), limited.size(),
                                  PCRE2_ANCHORED | PCRE2_ENDANCHORED, &error, &offset, nullptr));
    }

    bool usable() const { return code_ != nullptr; }
    bool matches(const std::string& text) const {
        return usable() && pcre2_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(text.data()),
                                       text.size(), 0, 0, match_.get(), nullptr) >= 0;
    }

private:
    std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code_{nullptr, pcre2_code_free};
    std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match_{
        pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
};

/// A spec is matched against every build of a package, so each thread keeps what it compiled.
const Regex& compiled(const std::string& pattern) {
    constexpr std::size_t max_cached = 64;
    thread_local std::map<std::string, Regex> cache;
    if (cache.size() > max_cached) {
        cache.clear();
    }
    return cache.try_emplace(pattern, pattern).first->second;
}

} // namespace

std::string_view read_regex(Scanner& scanner) {
    const auto end = scanner.rest().find('$');
    if (end == std::string_view::npos) {
        scanner.fail("`^` starts a regular expression, but no `$` ends it",
                     "for a range of versions, write it as in `>=1.2,<2`");
    }
    const auto pattern = scanner.take(end + 1);
    if (std::ranges::any_of(pattern, is_control) || !compiled(std::string(pattern)).usable()) {
        scanner.fail(fmt::format("the regular expression {} is malformed", in_backticks(pattern)),
                     "a pattern such as `cuda*` often does");
    }
    return pattern;
}

bool pattern_matches(const std::string& pattern, const std::string& text) {
    if (pattern.starts_with('^') && pattern.ends_with('$')) {
        return compiled(pattern).matches(text);
    }
    return glob_matches(pattern, text);
}

} // namespace lockstep::conda
