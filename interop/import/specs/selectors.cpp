#include "interop/import/specs/selectors.hpp"

#include "base/text.hpp"

#include <map>

namespace lockstep::interop {
namespace {

constexpr std::size_t longest_selector = 200;

/// The platforms that a word stands for, or nothing for a word that conda does not know.
std::optional<unsigned> platforms_called(std::string_view word) {
    using enum Platform;
    constexpr auto bit = Selector::bit;
    constexpr unsigned on_linux = bit(linux_64) | bit(linux_aarch64) | bit(linux_ppc64le);
    constexpr unsigned on_macos = bit(osx_64) | bit(osx_arm64);
    constexpr unsigned on_intel = bit(linux_64) | bit(osx_64) | bit(win_64);
    static const std::map<std::string_view, unsigned> words{{"linux", on_linux},
                                                            {"osx", on_macos},
                                                            {"unix", on_linux | on_macos},
                                                            {"win", bit(win_64)},
                                                            {"x86", on_intel},
                                                            {"x86_64", on_intel},
                                                            {"linux64", bit(linux_64)},
                                                            {"osx64", bit(osx_64)},
                                                            {"win64", bit(win_64)},
                                                            {"aarch64", bit(linux_aarch64)},
                                                            {"arm64", bit(osx_arm64)},
                                                            {"ppc64le", bit(linux_ppc64le)},
                                                            {"linux32", 0},
                                                            {"win32", 0},
                                                            {"s390x", 0},
                                                            {"armv6l", 0},
                                                            {"armv7l", 0}};
    const auto found = words.find(word);
    return found == words.end() ? std::nullopt : std::optional(found->second);
}

/// Evaluates for all platforms at once while it parses, with Python's precedence.
class SelectorEvaluation {
public:
    explicit SelectorEvaluation(std::string_view text) : words_(split_words(text)) {}

    std::optional<unsigned> result() {
        const unsigned value = any();
        return is_valid_ && next_ == words_.size() ? std::optional(value) : std::nullopt;
    }

private:
    bool accept(std::string_view word) {
        const bool found = next_ < words_.size() && words_[next_] == word;
        next_ += found ? 1 : 0;
        return found;
    }

    unsigned any() {
        unsigned value = all();
        while (accept("or")) {
            value |= all();
        }
        return value;
    }

    unsigned all() {
        unsigned value = one();
        while (accept("and")) {
            value &= one();
        }
        return value;
    }

    unsigned one() {
        if (accept("not")) {
            return ~one();
        }
        if (accept("(")) {
            const unsigned value = any();
            is_valid_ &= accept(")");
            return value;
        }
        const auto named = next_ < words_.size() ? platforms_called(words_[next_++]) : std::nullopt;
        is_valid_ &= named.has_value();
        return named.value_or(0);
    }

    std::vector<std::string_view> words_;
    std::size_t next_ = 0;
    bool is_valid_ = true;
};

} // namespace

std::optional<Selector> Selector::parse(std::string_view text) {
    const std::string lower = to_lower(trim(text));
    const std::string spaced = replace_all(replace_all(lower, "(", " ( "), ")", " ) ");
    const auto platforms =
        lower.size() > longest_selector ? std::nullopt : SelectorEvaluation(spaced).result();
    return platforms ? std::optional(Selector{lower, *platforms}) : std::nullopt;
}

} // namespace lockstep::interop
