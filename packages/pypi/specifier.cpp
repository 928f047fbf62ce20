#include "packages/pypi/specifier.hpp"

#include "packages/pypi/grammar.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace lockstep::pypi {
namespace {

using Operator = Specifier::Operator;

/// No spelling comes after one that it starts with.
constexpr std::array<std::pair<std::string_view, Operator>, 8> operators{{
    {"===", Operator::arbitrary},
    {"==", Operator::equal},
    {"!=", Operator::not_equal},
    {"~=", Operator::compatible},
    {"<=", Operator::less_equal},
    {">=", Operator::greater_equal},
    {"<", Operator::less},
    {">", Operator::greater},
}};

bool is_equality(Operator op) {
    return op == Operator::equal || op == Operator::not_equal;
}

/// Whether the epoch and the first `length` release numbers agree.
bool shares_prefix(const Version& candidate, const Version& prefix, std::size_t length) {
    for (std::size_t i = 0; i < length; ++i) {
        if (candidate.number(i) != prefix.number(i)) {
            return false;
        }
    }
    return candidate.epoch() == prefix.epoch();
}

bool is_equal(const Version& candidate, const Specifier& clause) {
    const Version& version = clause.version;
    if (clause.wildcard) {
        return shares_prefix(candidate, version, version.release_size());
    }
    return version.local().empty() ? std::is_eq(candidate.compare_public(version))
                                   : candidate == version;
}

/// `<V` leaves out V's own pre-releases, unless V is a pre-release.
bool is_below(const Version& candidate, const Version& bound) {
    if (std::is_gteq(candidate.compare_public(bound))) {
        return false;
    }
    if (bound.is_prerelease() || std::is_neq(candidate.compare_release(bound))) {
        return true;
    }
    return bound.post() && (candidate.pre() || candidate.post() != bound.post());
}

/// `>V` leaves out V's own local versions and, unless V is one, its post-releases.
bool is_above(const Version& candidate, const Version& bound) {
    if (std::is_lteq(candidate.compare_public(bound))) {
        return false;
    }
    return bound.post() || bound.dev() || candidate.pre() != bound.pre() ||
           std::is_neq(candidate.compare_release(bound));
}

/// The rule of PEP 440 that a clause breaks, or nothing.
std::string_view broken_rule(const Specifier& clause) {
    const Version& version = clause.version;
    if (clause.wildcard && !is_equality(clause.op)) {
        return "`.*` goes only with `==` and `!=`";
    }
    if (clause.wildcard &&
        (version.is_prerelease() || version.post() || !version.local().empty())) {
        return "`.*` may follow only plain numbers";
    }
    if (!version.local().empty() && !is_equality(clause.op)) {
        return "a local version, such as `+cpu`, goes only with `==` and `!=`";
    }
    if (clause.op == Operator::compatible && version.release_size() < 2) {
        return "`~=` needs a version of at least two numbers";
    }
    return {};
}

/// The clause as it is written, whether or not it keeps the rules.
std::optional<Specifier> literal_clause(Operator op, std::string_view operand) {
    const bool wildcard = operand.ends_with(".*");
    auto version = Version::try_parse(operand.substr(0, operand.size() - (wildcard ? 2 : 0)));
    if (!version) {
        return std::nullopt;
    }
    return Specifier{.op = op, .version = std::move(*version), .wildcard = wildcard};
}

/// What the author of a faulty clause must have meant.
std::optional<Specifier> mended_clause(Operator op, std::string_view operand) {
    while (!operand.empty() && is_one_of(operand.front(), "'\"")) {
        operand.remove_prefix(1);
    }
    bool wildcard = operand.starts_with('~');
    operand.remove_prefix(wildcard ? 1 : 0);
    while (!operand.empty() && (is_one_of(operand.back(), "'\".*") || operand.ends_with(".x"))) {
        wildcard = wildcard || is_one_of(operand.back(), "*x");
        operand.remove_suffix(1);
    }
    const auto version = Version::try_parse_lenient(operand == "dev" ? "0.dev0" : operand);
    if (!version) {
        return std::nullopt;
    }
    if (op == Operator::compatible && version->release_size() < 2) {
        return make_specifier(Operator::equal, version->str() + ".*");
    }
    if (!is_equality(op)) {
        return make_specifier(op, version->without_local().str());
    }
    auto clause = make_specifier(op, version->str() + (wildcard ? ".*" : ""));
    return clause ? clause : make_specifier(op, version->str());
}

std::string_view read_version_text(Scanner& in) {
    const std::size_t start = in.position();
    while (!in.at_end() && !is_space(in.peek()) && !is_one_of(in.peek(), ",;()<>=") &&
           !in.rest().starts_with("!=") && !in.rest().starts_with("~=")) {
        in.take(1);
    }
    return in.since(start);
}

[[noreturn]] void fail_operand(Scanner& in, Operator op, std::string_view operand) {
    if (operand.empty()) {
        in.expected("a version");
    }
    const auto mended = mended_clause(op, operand);
    std::string hint = mended ? "write " + in_backticks(mended->str()) : "";
    if (const auto clause = literal_clause(op, operand)) {
        in.fail(std::string(broken_rule(*clause)), std::move(hint));
    }
    if (!mended) {
        hint = operand == "latest" || operand == "*"
                   ? "leave the version out to get the newest one"
                   : "versions look like `2.10.0`, `1.4rc1` or `2.10.0+cpu`";
    }
    in.fail(in_backticks(operand) + " is not a version", std::move(hint));
}

/// Fails where an operator is missing, with the likely spelling for other tools' habits.
[[noreturn]] void fail_operator(Scanner& in) {
    Scanner ahead = in;
    const auto written = ahead.take_while([](char c) { return is_one_of(c, "=<>^~!"); });
    ahead.skip_spaces();
    const auto operand = read_version_text(ahead);
    std::string_view meant = "==";
    if (written == "=>" || written == "^") {
        meant = ">=";
    } else if (written == "=<") {
        meant = "<=";
    } else if (written == "~") {
        meant = "~=";
    } else if (written == "!") {
        meant = "!=";
    }
    std::string hint;
    if (literal_clause(Operator::equal, operand)) {
        hint = "write " + in_backticks(fmt::format("{}{}{}{}", trim(in.since(0)), meant, operand,
                                                   ahead.rest()));
    }
    in.expected("a comparison such as `==` or `>=`", std::move(hint));
}

Specifier read_clause(Scanner& in, Strictness strictness) {
    const bool lenient = strictness == Strictness::lenient;
    auto op = read_operator(in);
    if (!op && lenient && in.accept("=>")) {
        op = Operator::greater_equal;
    }
    if (!op) {
        fail_operator(in);
    }
    in.skip_spaces();
    const auto operand = read_version_text(in);
    auto clause = make_specifier(*op, operand);
    if (!clause && lenient) {
        clause = mended_clause(*op, operand);
    }
    if (!clause) {
        fail_operand(in, *op, operand);
    }
    return std::move(*clause);
}

bool ends_specifiers(const Scanner& in) {
    return in.at_end() || in.peek() == ';' || in.peek() == ')';
}

} // namespace

std::optional<Operator> read_operator(Scanner& scanner) {
    for (const auto& [spelling, op] : operators) {
        if (scanner.accept(spelling)) {
            return op;
        }
    }
    return std::nullopt;
}

std::string_view to_string(Operator op) {
    return std::ranges::find_if(operators, [op](const auto& entry) { return entry.second == op; })
        ->first;
}

std::optional<Specifier> make_specifier(Operator op, std::string_view operand) {
    if (op == Operator::arbitrary) {
        const auto is_allowed = [](char c) { return is_alphanumeric(c) || is_one_of(c, "-_.*+!"); };
        if (operand.empty() || !std::ranges::all_of(operand, is_allowed)) {
            return std::nullopt;
        }
        return Specifier{.op = op,
                         .version = Version::try_parse(operand).value_or(Version()),
                         .arbitrary_text = to_lower(operand)};
    }
    auto clause = literal_clause(op, operand);
    if (clause && !broken_rule(*clause).empty()) {
        clause.reset();
    }
    return clause;
}

SpecifierSet read_specifiers(Scanner& scanner, Strictness strictness) {
    const bool lenient = strictness == Strictness::lenient;
    const auto skip_gap = [&] {
        scanner.take_while([&](char c) { return is_space(c) || (lenient && c == ','); });
    };
    std::vector<Specifier> clauses;
    for (skip_gap(); !ends_specifiers(scanner); skip_gap()) {
        clauses.push_back(read_clause(scanner, strictness));
        scanner.skip_spaces();
        if (!scanner.accept(",") && !is_one_of(scanner.peek(), "<>=!~")) {
            break;
        }
        if (!lenient && !scanner.since(0).ends_with(',')) {
            scanner.expected("a comma", "separate conditions with commas, as in `>=1,<2`");
        }
    }
    return SpecifierSet(std::move(clauses));
}

bool Specifier::contains(const Version& candidate) const {
    switch (op) {
    case Operator::equal:
        return is_equal(candidate, *this);
    case Operator::not_equal:
        return !is_equal(candidate, *this);
    case Operator::less:
        return is_below(candidate, version);
    case Operator::less_equal:
        return std::is_lteq(candidate.compare_public(version));
    case Operator::greater:
        return is_above(candidate, version);
    case Operator::greater_equal:
        return std::is_gteq(candidate.compare_public(version));
    case Operator::compatible:
        return std::is_gteq(candidate.compare_public(version)) &&
               shares_prefix(candidate, version, version.release_size() - 1);
    case Operator::arbitrary:
        return equals_ignoring_case(candidate.str(), arbitrary_text);
    }
    return false;
}

std::string Specifier::str() const {
    return fmt::format("{}{}{}", to_string(op),
                       op == Operator::arbitrary ? arbitrary_text : version.str(),
                       wildcard ? ".*" : "");
}

SpecifierSet::SpecifierSet(std::vector<Specifier> clauses) : clauses_(std::move(clauses)) {
    std::ranges::sort(clauses_, [](const Specifier& a, const Specifier& b) {
        const auto order = a.version <=> b.version;
        return std::is_neq(order) ? std::is_lt(order) : a.str() > b.str();
    });
    const auto same = [](const Specifier& a, const Specifier& b) {
        return a.op == b.op && a.str() == b.str();
    };
    clauses_.erase(std::unique(clauses_.begin(), clauses_.end(), same), clauses_.end());
}

SpecifierSet SpecifierSet::parse(std::string_view text, Strictness strictness) {
    Scanner in(text, "version specifier");
    SpecifierSet set = read_specifiers(in, strictness);
    if (!in.at_end()) {
        in.expected("a comma or the end");
    }
    return set;
}

bool SpecifierSet::contains(const Version& candidate) const {
    return std::ranges::all_of(clauses_,
                               [&](const Specifier& clause) { return clause.contains(candidate); });
}

bool SpecifierSet::is_pin() const {
    return std::ranges::any_of(clauses_, [](const Specifier& clause) {
        return clause.op == Operator::arbitrary ||
               (clause.op == Operator::equal && !clause.wildcard);
    });
}

bool SpecifierSet::names_prerelease() const {
    return std::ranges::any_of(clauses_, [](const Specifier& clause) {
        return clause.op != Operator::not_equal && clause.version.is_prerelease();
    });
}

std::string SpecifierSet::str() const {
    std::string text;
    for (const Specifier& clause : clauses_) {
        text.append(text.empty() ? "" : ",").append(clause.str());
    }
    return text;
}

} // namespace lockstep::pypi
