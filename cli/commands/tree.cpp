#include "base/lists.hpp"
#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/option_groups.hpp"
#include "cli/render/lock.hpp"
#include "project/inspect/viewing.hpp"

#include <limits>

namespace lockstep::cli {
namespace {

struct TreeArguments {
    std::optional<std::string> root;
    std::optional<std::string> depth;
    GroupChoice groups;
};

/// A forest, down to a depth.
struct ShownForest {
    const DependencyGraph& graph;
    Forest forest;
    std::uint64_t depth;
};

/// Gives whether a package was left closed because it is opened elsewhere.
bool print_below(Console& console, const ShownForest& shown, const LockedPackage& parent,
                 const std::string& indent) {
    if (shown.forest.positions().at(&parent).depth >= shown.depth) {
        return false;
    }
    bool repeated = false;
    const auto edges = shown.graph.dependencies(&parent);
    for (const auto* edge : edges) {
        const bool is_last = edge == edges.back();
        const std::string line = indent + (is_last ? "└── " : "├── ") + package_label(*edge->to);
        if (shown.forest.positions().at(edge->to).parent == &parent) {
            console.print(line);
            repeated |=
                print_below(console, shown, *edge->to, indent + (is_last ? "    " : "│   "));
        } else if (shown.graph.dependencies(edge->to).empty()) {
            console.print(line);
        } else {
            console.print(line + " (*)", Console::Style::dim);
            repeated = true;
        }
    }
    return repeated;
}

void print_forest(Console& console, const ShownForest& shown) {
    bool repeated = false;
    for (const LockedPackage* root : shown.forest.roots()) {
        console.print(package_label(*root), Console::Style::bold);
        repeated |= print_below(console, shown, *root, "");
    }
    if (repeated) {
        console.print("(*) its dependencies are shown elsewhere", Console::Style::dim);
    }
}

Json reference(const LockedPackage& package) {
    return Json::Object{{"name", package.name.str()}, {"kind", to_string(package.kind())}};
}

Json tree_json(const ShownForest& shown, const LockedTarget& section) {
    const auto& [graph, forest, depth] = shown;
    const auto roots =
        transformed(forest.roots(), [](const auto* root) { return reference(*root); });
    Json::Array packages;
    for (const LockedPackage& package : section.packages) {
        if (const auto* at = find_in(forest.positions(), &package);
            at == nullptr || at->depth > depth) {
            continue;
        }
        Json::Array dependencies;
        for (const auto* edge : graph.dependencies(&package)) {
            dependencies.push_back(reference(*edge->to).set("requirement", edge->requirement));
        }
        packages.push_back(package_record(package).set("dependencies", dependencies));
    }
    return Json::Object{{"target", section.spec.name}, {"roots", roots}, {"packages", packages}};
}

int tree(Invocation& invocation, const TreeArguments& options) {
    const auto depth =
        options.depth ? parse_unsigned(*options.depth) : std::numeric_limits<std::uint64_t>::max();
    if (!depth) {
        throw Error(ErrorCode::usage, "`--depth` takes a whole number, such as 1");
    }
    const LockedTarget whole = viewed_section(invocation);
    const LockedTarget section = with_groups(whole, options.groups);
    if (options.root) {
        require_in_part(whole, section, *options.root);
    }
    const DependencyGraph graph(section);
    const ShownForest shown{graph, Forest(graph, section, options.root), *depth};
    print_forest(invocation.console, shown);
    invocation.console.print_json(tree_json(shown, section));
    return exit_done;
}

} // namespace

Command tree_command() {
    const auto o = std::make_shared<TreeArguments>();
    return {.name = "tree",
            .summary = "Show what each locked package needs",
            .details = "Starts at the manifest's requests, or at PKG. Reads only lockstep.lock.\n\n"
                       "Examples:\n"
                       "  lockstep tree --depth 1\n"
                       "  lockstep tree torch",
            .options = joined({{{"PKG", &o->root, "show only this package and what it needs"},
                                {"--depth", &o->depth, "how many levels to show", "N"}},
                               group_options(o->groups)}),
            .run = runs(tree, o)};
}

} // namespace lockstep::cli
