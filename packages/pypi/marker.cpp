#include "packages/pypi/marker.hpp"

#include "base/lists.hpp"
#include "packages/pypi/grammar.hpp"
#include "packages/pypi/name.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

namespace lockstep::pypi {
namespace {

using Operator = Specifier::Operator;

struct Variable {
    enum class Type { text, version, extra, group };

    std::string_view name;
    Type type = Type::text;
    std::string MarkerEnvironment::* member = nullptr;
};
using Type = Variable::Type;

constexpr std::array<Variable, 14> variables{{
    {"extra", Type::extra},
    {"python_version", Type::version, &MarkerEnvironment::python_version},
    {"python_full_version", Type::version, &MarkerEnvironment::python_full_version},
    {"implementation_version", Type::version, &MarkerEnvironment::implementation_version},
    {"platform_release", Type::version, &MarkerEnvironment::platform_release},
    {"sys_platform", Type::text, &MarkerEnvironment::sys_platform},
    {"platform_system", Type::text, &MarkerEnvironment::platform_system},
    {"platform_machine", Type::text, &MarkerEnvironment::platform_machine},
    {"platform_version", Type::text, &MarkerEnvironment::platform_version},
    {"os_name", Type::text, &MarkerEnvironment::os_name},
    {"implementation_name", Type::text, &MarkerEnvironment::implementation_name},
    {"platform_python_implementation", Type::text,
     &MarkerEnvironment::platform_python_implementation},
    // The two sets of PEP 751. The first holds the extra being installed; the second is empty.
    {"extras", Type::extra},
    {"dependency_groups", Type::group},
}};

/// A variable, or else a literal.
struct MarkerOperand {
    const Variable* variable = nullptr;
    std::string literal;
};

struct MarkerTest {
    MarkerOperand left;
    std::optional<Operator> op; ///< nothing for `in` and `not in`
    bool negated = false;       ///< `not in`
    MarkerOperand right;

    bool reads(Type type) const {
        return (left.variable != nullptr && left.variable->type == type) ||
               (right.variable != nullptr && right.variable->type == type);
    }
};

} // namespace

/// A comparison, or two or more children of another kind than its own.
struct Marker::Node {
    enum class Kind { comparison, all, any };

    Kind kind = Kind::comparison;
    MarkerTest comparison;
    std::vector<Node> children;
};

namespace {

using Node = Marker::Node;

/// Also knows the dotted names of PEP 345.
const Variable* find_variable(std::string_view written) {
    std::string name(written == "python_implementation" ? "platform_python_implementation"
                                                        : written);
    std::ranges::replace(name, '.', '_');
    return first_where(variables, [&](const Variable& known) { return known.name == name; });
}

[[noreturn]] void fail_variable(const Scanner& in, std::string_view word) {
    const auto meant = nearest(word, transformed(variables, [](const Variable& known) {
                                   return std::string(known.name);
                               }));
    in.fail(in_backticks(word) + " is not a marker variable",
            meant ? fmt::format("did you mean `{}`?", *meant)
                  : "put a value in quotes, as in " + in_backticks(fmt::format("'{}'", word)));
}

MarkerOperand read_operand(Scanner& in) {
    in.skip_spaces();
    if (const char quote = in.peek(); quote == '"' || quote == '\'') {
        const auto opening = in.take(1);
        const auto literal =
            in.take_while([quote](char c) { return c != quote && (c == '\t' || !is_control(c)); });
        if (!in.accept(opening)) {
            in.expected("a closing quote");
        }
        return {.literal = std::string(literal)};
    }
    const auto word = in.take_while(is_name_character);
    if (word.empty()) {
        in.expected("a marker variable or a value in quotes",
                    "markers look like `sys_platform == 'linux'`");
    }
    const Variable* variable = find_variable(word);
    if (variable == nullptr) {
        fail_variable(in, word);
    }
    return {.variable = variable};
}

bool accept_word(Scanner& in, std::string_view word) {
    in.skip_spaces();
    const std::size_t start = in.position();
    if (in.take_while(is_name_character) == word) {
        return true;
    }
    in.move_to(start);
    return false;
}

MarkerTest read_comparison(Scanner& in) {
    MarkerTest comparison{.left = read_operand(in)};
    in.skip_spaces();
    comparison.op = read_operator(in);
    if (!comparison.op) {
        comparison.negated = accept_word(in, "not");
        if (!accept_word(in, "in")) {
            in.expected(comparison.negated ? "`in`" : "a comparison such as `==`, `>=` or `in`",
                        in.peek() == '=' ? "write `==` to test for equality" : "");
        }
    }
    comparison.right = read_operand(in);
    if (comparison.reads(Type::extra) || comparison.reads(Type::group)) {
        comparison.left.literal = normalize_name(comparison.left.literal);
        comparison.right.literal = normalize_name(comparison.right.literal);
    }
    return comparison;
}

Node read_chain(Scanner& in, Node::Kind kind, int depth);

Node read_term(Scanner& in, int depth) {
    in.skip_spaces();
    if (!in.accept("(")) {
        return {.comparison = read_comparison(in)};
    }
    in.check_nesting(depth + 1);
    Node inner = read_chain(in, Node::Kind::any, depth + 1);
    if (!in.accept(")")) {
        in.expected("`and`, `or` or `)`");
    }
    return inner;
}

/// Reads terms joined by `and`, or such chains joined by `or`.
Node read_chain(Scanner& in, Node::Kind kind, int depth) {
    const bool is_any = kind == Node::Kind::any;
    Node chain{.kind = kind};
    for (bool more = true; more;) {
        Node link = is_any ? read_chain(in, Node::Kind::all, depth) : read_term(in, depth);
        more = accept_word(in, is_any ? "or" : "and");
        if (!more && chain.children.empty()) {
            return link;
        }
        if (link.kind == kind) {
            std::move(link.children.begin(), link.children.end(),
                      std::back_inserter(chain.children));
        } else {
            chain.children.push_back(std::move(link));
        }
    }
    return chain;
}

/// Text has no order, so `<` and `>` never hold, and `<=` and `>=` mean `==`.
bool compare_text(std::string_view left, Operator op, std::string_view right) {
    if (op == Operator::less || op == Operator::greater || op == Operator::compatible) {
        return false;
    }
    return (left == right) != (op == Operator::not_equal);
}

bool holds(const MarkerTest& test, const MarkerEnvironment& environment, std::string_view extra) {
    const auto value_of = [&](const MarkerOperand& operand) -> std::string_view {
        if (operand.variable == nullptr) {
            return operand.literal;
        }
        if (operand.variable->member != nullptr) {
            return environment.*operand.variable->member;
        }
        return operand.variable->type == Type::extra ? extra : "";
    };
    auto left = value_of(test.left);
    const auto right = value_of(test.right);
    if (!test.op) {
        const bool in_set = test.right.variable != nullptr && test.right.variable->name == "extras";
        return (in_set ? left == right : right.find(left) != std::string_view::npos) !=
               test.negated;
    }
    if (test.reads(Type::version) && test.op != Operator::arbitrary) {
        if (const auto clause = make_specifier(*test.op, trim(right))) {
            // A Python built between releases calls itself `3.13.0+`.
            left.remove_suffix(left.ends_with('+') ? 1 : 0);
            const auto version = Version::try_parse(left);
            return version && clause->contains(*version);
        }
    }
    return compare_text(left, *test.op, right);
}

template <typename Test>
bool tree_holds(const Node& node, const Test& test) {
    if (node.kind == Node::Kind::comparison) {
        return test(node.comparison);
    }
    const auto child_holds = [&](const Node& child) { return tree_holds(child, test); };
    return node.kind == Node::Kind::all ? std::ranges::all_of(node.children, child_holds)
                                        : std::ranges::any_of(node.children, child_holds);
}

template <typename Visitor>
void for_each_operand(const Node& node, const Visitor& visit) {
    if (node.kind == Node::Kind::comparison) {
        visit(node.comparison, node.comparison.left);
        visit(node.comparison, node.comparison.right);
    }
    for (const Node& child : node.children) {
        for_each_operand(child, visit);
    }
}

std::string written(const MarkerOperand& operand) {
    if (operand.variable != nullptr) {
        return std::string(operand.variable->name);
    }
    const char quote = is_one_of('"', operand.literal) ? '\'' : '"';
    return quote + operand.literal + quote;
}

std::string written(const Node& node) {
    if (node.kind == Node::Kind::comparison) {
        const MarkerTest& test = node.comparison;
        const std::string_view membership = test.negated ? "not in" : "in";
        return fmt::format("{} {} {}", written(test.left),
                           test.op ? to_string(*test.op) : membership, written(test.right));
    }
    const auto parts = transformed(node.children, [](const Node& child) {
        return child.kind == Node::Kind::any ? fmt::format("({})", written(child)) : written(child);
    });
    return join(parts, node.kind == Node::Kind::all ? " and " : " or ");
}

} // namespace

Marker read_marker(Scanner& scanner) {
    Node root = read_chain(scanner, Node::Kind::any, 0);
    if (!scanner.at_end()) {
        scanner.expected("`and`, `or` or the end");
    }
    return Marker(std::make_shared<const Node>(std::move(root)));
}

Marker::Marker(std::shared_ptr<const Node> root) : root_(std::move(root)) {}

Marker Marker::parse(std::string_view text) {
    if (trim(text).empty()) {
        return {};
    }
    Scanner in(text, "marker");
    return read_marker(in);
}

bool Marker::evaluate(const MarkerEnvironment& environment, std::string_view extra) const {
    return empty() || tree_holds(*root_, [&](const MarkerTest& test) {
               return holds(test, environment, extra);
           });
}

Marker Marker::both(const Marker& a, const Marker& b) {
    if (a.empty() || b.empty()) {
        return a.empty() ? b : a;
    }
    return parse(fmt::format("({}) and ({})", a.str(), b.str()));
}

bool Marker::holds_in_lock(const MarkerEnvironment& environment,
                           const std::set<std::string>& extras,
                           const std::set<std::string>& groups) const {
    return empty() || tree_holds(*root_, [&](const MarkerTest& test) {
               if (!test.reads(Type::extra) && !test.reads(Type::group)) {
                   return holds(test, environment, "");
               }
               const auto& chosen = test.reads(Type::group) ? groups : extras;
               return chosen.contains(test.left.literal + test.right.literal) !=
                      (test.negated || test.op == Operator::not_equal);
           });
}

bool Marker::mentions(std::string_view variable) const {
    bool found = false;
    if (!empty()) {
        for_each_operand(*root_, [&](const MarkerTest&, const MarkerOperand& operand) {
            found = found || (operand.variable != nullptr && operand.variable->name == variable);
        });
    }
    return found;
}

std::vector<std::string> Marker::extras() const {
    std::set<std::string> names;
    if (!empty()) {
        for_each_operand(*root_, [&](const MarkerTest& test, const MarkerOperand& operand) {
            if (test.reads(Type::extra) && !operand.literal.empty()) {
                names.insert(operand.literal);
            }
        });
    }
    return {names.begin(), names.end()};
}

std::string Marker::str() const {
    return empty() ? "" : written(*root_);
}

} // namespace lockstep::pypi
