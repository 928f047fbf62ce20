#include "packages/conda/version_spec.hpp"

#include "base/scanner.hpp"
#include "packages/conda/pattern.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <vector>

namespace lockstep::conda {

struct VersionSpec::Node {
    enum class Kind {
        every,
        equal,
        not_equal,
        less,
        less_equal,
        greater,
        greater_equal,
        compatible,
        prefix,
        not_prefix,
        pattern,
        all,
        any,
    };

    Kind kind = Kind::every;
    Version version;
    std::optional<Version> series; ///< for `~=`: the version without its last segment
    std::string pattern;
    std::vector<Node> children; ///< two or more, of another kind
};

namespace {

using Node = VersionSpec::Node;
using Kind = Node::Kind;

/// No spelling comes after one that it starts with.
constexpr std::array<std::pair<std::string_view, Kind>, 8> operators{{
    {">=", Kind::greater_equal},
    {"<=", Kind::less_equal},
    {"==", Kind::equal},
    {"!=", Kind::not_equal},
    {"~=", Kind::compatible},
    {"<", Kind::less},
    {">", Kind::greater},
    {"=", Kind::prefix},
}};

Kind read_operator(Scanner& in) {
    for (const auto& [spelling, kind] : operators) {
        if (in.accept(spelling)) {
            return kind;
        }
    }
    return Kind::equal;
}

std::string_view read_operand(Scanner& in) {
    in.skip_spaces();
    const std::size_t start = in.position();
    const auto operand =
        in.take_while([](char c) { return is_alphanumeric(c) || is_one_of(c, "._*+!-"); });
    if (operand.ends_with('!') && in.peek() == '=') {
        in.move_to(in.position() - 1);
    }
    if (in.position() == start) {
        const bool swapped = in.since(0).ends_with('=') && is_one_of(in.peek(), "<>");
        in.expected("a version", swapped ? "write `>=` or `<=`, with the `=` last" : "");
    }
    return in.since(start);
}

Version version_of(const Scanner& in, std::string_view text) {
    auto version = Version::try_parse(text);
    if (!version) {
        in.fail(in_backticks(text) + " is not a version");
    }
    return std::move(*version);
}

Node read_constraint(Scanner& in) {
    if (in.peek() == '^') {
        return {.kind = Kind::pattern, .pattern = std::string(read_regex(in))};
    }
    Kind kind = read_operator(in);
    const auto operand = read_operand(in);
    const bool starred = operand.ends_with('*');
    const auto stem = starred ? operand.substr(0, operand.find_last_not_of(".*") + 1) : operand;
    const bool selects = kind == Kind::equal || kind == Kind::prefix;
    if (stem.empty() && (selects || kind == Kind::greater_equal || kind == Kind::less_equal)) {
        return {};
    }
    if (selects && is_one_of('*', stem)) {
        return {.kind = Kind::pattern, .pattern = std::string(operand)};
    }
    if (stem.empty() || is_one_of('*', stem) ||
        (operand.ends_with(".*") && kind == Kind::compatible)) {
        in.fail("`*` cannot stand in " + in_backticks(operand) + " after this comparison");
    }
    // After an ordering operator conda ignores the star: `>=1.2.*` is `>=1.2`.
    if (starred && (selects || kind == Kind::not_equal)) {
        kind = selects ? Kind::prefix : Kind::not_prefix;
    }
    Node node{.kind = kind, .version = version_of(in, stem)};
    if (kind == Kind::compatible) {
        if (!is_one_of('.', stem)) {
            in.fail("`~=` needs a version of at least two numbers");
        }
        node.series = version_of(in, stem.substr(0, stem.rfind('.')));
    }
    return node;
}

/// Moves past `token` and the spaces before it, or does not move.
bool accept_after_spaces(Scanner& in, std::string_view token) {
    const std::size_t start = in.position();
    in.skip_spaces();
    if (in.accept(token)) {
        return true;
    }
    in.move_to(start);
    return false;
}

Node read_chain(Scanner& in, Kind kind, int depth);

Node read_term(Scanner& in, int depth) {
    in.skip_spaces();
    if (!in.accept("(")) {
        return read_constraint(in);
    }
    in.check_nesting(depth + 1);
    Node inner = read_chain(in, Kind::any, depth + 1);
    if (!accept_after_spaces(in, ")")) {
        in.expected("`,`, `|` or `)`");
    }
    return inner;
}

/// Reads terms joined by `,`, or such chains joined by `|`.
Node read_chain(Scanner& in, Kind kind, int depth) {
    std::vector<Node> links;
    for (bool more = true; more;) {
        Node link = kind == Kind::any ? read_chain(in, Kind::all, depth) : read_term(in, depth);
        more = accept_after_spaces(in, kind == Kind::any ? "|" : ",");
        if (!more && links.empty()) {
            return link;
        }
        if (link.kind == kind) {
            std::move(link.children.begin(), link.children.end(), std::back_inserter(links));
        } else {
            links.push_back(std::move(link));
        }
    }
    return {.kind = kind, .children = std::move(links)};
}

bool holds(const Node& node, const Version& version) {
    const auto child_holds = [&](const Node& child) { return holds(child, version); };
    switch (node.kind) {
    case Kind::every:
        return true;
    case Kind::equal:
        return version == node.version;
    case Kind::not_equal:
        return version != node.version;
    case Kind::less:
        return version < node.version;
    case Kind::less_equal:
        return version <= node.version;
    case Kind::greater:
        return version > node.version;
    case Kind::greater_equal:
        return version >= node.version;
    case Kind::compatible:
        return version >= node.version && node.series && version.starts_with(*node.series);
    case Kind::prefix:
        return version.starts_with(node.version);
    case Kind::not_prefix:
        return !version.starts_with(node.version);
    case Kind::pattern:
        return pattern_matches(node.pattern, version.str());
    case Kind::all:
        return std::ranges::all_of(node.children, child_holds);
    case Kind::any:
        return std::ranges::any_of(node.children, child_holds);
    }
    return false;
}

void write(std::string& text, const Node& node) {
    if (node.kind == Kind::every || node.kind == Kind::pattern) {
        text += node.kind == Kind::every ? "*" : node.pattern;
    } else if (node.kind == Kind::prefix || node.kind == Kind::not_prefix) {
        text.append(node.kind == Kind::prefix ? "" : "!=").append(node.version.str()).append(".*");
    } else if (node.children.empty()) {
        const auto* op = std::ranges::find_if(
            operators, [&](const auto& entry) { return entry.second == node.kind; });
        text.append(op->first).append(node.version.str());
    }
    for (const Node& child : node.children) {
        if (&child != &node.children.front()) {
            text += node.kind == Kind::all ? ',' : '|';
        }
        text += child.kind == Kind::any ? "(" : "";
        write(text, child);
        text += child.kind == Kind::any ? ")" : "";
    }
}

} // namespace

VersionSpec VersionSpec::read(Scanner& scanner) {
    Node root = read_chain(scanner, Kind::any, 0);
    VersionSpec spec;
    if (root.kind != Kind::every) {
        spec.root_ = std::make_shared<const Node>(std::move(root));
    }
    return spec;
}

VersionSpec VersionSpec::parse(std::string_view text) {
    Scanner in(trim(text), "conda version spec");
    if (in.at_end()) {
        return {};
    }
    VersionSpec spec = read(in);
    if (!in.at_end()) {
        in.expected("`,`, `|` or the end", "separate conditions with commas, as in `>=1,<2`");
    }
    return spec;
}

bool VersionSpec::contains(const Version& version) const {
    return is_any() || holds(*root_, version);
}

std::string VersionSpec::str() const {
    std::string text;
    if (is_any()) {
        return "*";
    }
    write(text, *root_);
    return text;
}

} // namespace lockstep::conda
