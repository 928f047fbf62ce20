#include "interop/import/specs/selectors.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"

#include <algorithm>

namespace lockstep::interop {
namespace {

constexpr std::size_t longest_selector = 200;

std::string_view selector_words_of(Platform platform) {
    switch (platform) {
    case Platform::linux_64:
        return "linux unix linux64 x86 x86_64";
    case Platform::linux_aarch64:
        return "linux unix aarch64";
    case Platform::linux_ppc64le:
        return "linux unix ppc64le";
    case Platform::osx_64:
        return "osx unix osx64 x86 x86_64";
    case Platform::osx_arm64:
        return "osx unix arm64";
    case Platform::win_64:
        break;
    }
    return "win win64 x86 x86_64";
}

constexpr std::string_view every_selector_word =
    "linux unix osx win linux64 linux32 osx64 win64 win32 x86 x86_64 aarch64 arm64 ppc64le s390x "
    "armv6l armv7l";

/// Evaluates while it parses, with Python's precedence.
class SelectorEvaluation {
public:
    SelectorEvaluation(std::string_view text, Platform platform)
        : words_(split_words(text)), true_words_(selector_words_of(platform)) {}

    std::optional<bool> result() {
        const bool value = any();
        return is_valid_ && next_ == words_.size() ? std::optional(value) : std::nullopt;
    }

private:
    bool accept(std::string_view word) {
        const bool found = next_ < words_.size() && words_[next_] == word;
        next_ += found ? 1 : 0;
        return found;
    }

    bool any() {
        bool value = all();
        while (accept("or")) {
            value |= all();
        }
        return value;
    }

    bool all() {
        bool value = one();
        while (accept("and")) {
            value &= one();
        }
        return value;
    }

    bool one() {
        if (accept("not")) {
            return !one();
        }
        if (accept("(")) {
            const bool value = any();
            is_valid_ &= accept(")");
            return value;
        }
        for (const std::string_view word : split_words(every_selector_word)) {
            if (accept(word)) {
                const auto holding = split_words(true_words_);
                return contains(holding, word);
            }
        }
        is_valid_ = false;
        return false;
    }

    std::vector<std::string_view> words_;
    std::string_view true_words_;
    std::size_t next_ = 0;
    bool is_valid_ = true;
};

std::optional<bool> evaluate_selector(std::string_view text, Platform platform) {
    const std::string spaced = replace_all(replace_all(text, "(", " ( "), ")", " ) ");
    return SelectorEvaluation(spaced, platform).result();
}

} // namespace

std::optional<Selector> Selector::parse(std::string_view text) {
    std::string lower = to_lower(trim(text));
    if (lower.size() > longest_selector || !evaluate_selector(lower, Platform::linux_64)) {
        return std::nullopt;
    }
    return Selector(std::move(lower));
}

bool Selector::selects(Platform platform) const {
    return evaluate_selector(text_, platform).value_or(false);
}

} // namespace lockstep::interop
