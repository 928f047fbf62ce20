#include "packages/conda/condition.hpp"

#include "base/lists.hpp"
#include "base/scanner.hpp"

#include <algorithm>

namespace lockstep::conda {
namespace {

using Alternatives = std::vector<std::vector<MatchSpec>>;

/// Each `and` of two `or`s doubles a condition, so the specs of the result are counted.
constexpr std::size_t most_condition_specs = 512;

class ConditionReader {
public:
    explicit ConditionReader(std::string_view text) : in_(text, "condition") {}

    Alternatives read() {
        Alternatives all = any_of(0);
        if (!in_.at_end()) {
            in_.expected("`and`, `or` or the end");
        }
        return all;
    }

private:
    Alternatives any_of(int depth) {
        Alternatives any = all_of(depth);
        while (accept_word("or")) {
            append_all(any, all_of(depth));
            check_size(spec_count(any));
        }
        return any;
    }

    Alternatives all_of(int depth) {
        Alternatives all = operand(depth);
        while (accept_word("and")) {
            const Alternatives next = operand(depth);
            check_size(spec_count(all) * next.size() + spec_count(next) * all.size());
            Alternatives product;
            for (const auto& left : all) {
                for (const auto& right : next) {
                    append_all(product.emplace_back(left), right);
                }
            }
            all = std::move(product);
        }
        return all;
    }

    Alternatives operand(int depth) {
        in_.skip_spaces();
        if (!in_.accept("(")) {
            return Alternatives(1, std::vector{spec()});
        }
        in_.check_nesting(depth + 1);
        Alternatives inner = any_of(depth + 1);
        if (!in_.accept(")")) {
            in_.expected("`)`");
        }
        in_.skip_spaces();
        return inner;
    }

    /// A spec ends at a parenthesis, or at an operator that stands outside its brackets.
    MatchSpec spec() {
        const std::size_t start = in_.position();
        while (!in_.at_end() && !is_one_of(in_.peek(), "()") && !at_word("and") && !at_word("or")) {
            if (in_.peek() == '[') {
                skip_brackets();
            } else {
                in_.take_while([](char c) { return !is_space(c) && !is_one_of(c, "()["); });
            }
            in_.skip_spaces();
        }
        if (in_.position() == start) {
            in_.expected("a spec such as `python>=3.10`");
        }
        MatchSpec parsed = MatchSpec::parse(in_.since(start));
        if (!parsed.when.empty()) {
            in_.fail("a spec in a condition cannot have a `when` of its own");
        }
        return parsed;
    }

    void skip_brackets() {
        int open = 0;
        do {
            if (in_.at_end()) {
                in_.expected("`]`");
            }
            const char c = in_.take(1)[0];
            if (c == '"' || c == '\'') {
                in_.take_while([c](char other) { return other != c; });
                in_.take(1);
            } else if (c == '[' || c == ']') {
                open += c == '[' ? 1 : -1;
            }
        } while (open > 0);
    }

    bool at_word(std::string_view word) const {
        const std::string_view rest = in_.rest();
        return rest.starts_with(word) &&
               (rest.size() == word.size() || is_one_of(rest[word.size()], " \t("));
    }

    bool accept_word(std::string_view word) { return at_word(word) && in_.accept(word); }

    static std::size_t spec_count(const Alternatives& alternatives) {
        std::size_t count = 0;
        for (const auto& specs : alternatives) {
            count += specs.size();
        }
        return count;
    }

    void check_size(std::size_t specs) const {
        if (specs > most_condition_specs) {
            in_.fail("it has too many alternatives");
        }
    }

    Scanner in_;
};

} // namespace

Condition Condition::parse(std::string_view text) {
    return {ConditionReader(text).read()};
}

bool Condition::holds_among(std::span<const Record> installed) const {
    const auto is_met = [&](const MatchSpec& spec) {
        return std::ranges::any_of(installed, [&](const Record& one) { return spec.matches(one); });
    };
    return std::ranges::any_of(
        alternatives, [&](const auto& specs) { return std::ranges::all_of(specs, is_met); });
}

} // namespace lockstep::conda
