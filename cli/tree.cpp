#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/lock_view.hpp"
#include "lockfiles/lock/graph.hpp"

#include <deque>
#include <limits>

namespace lockstep::cli {
namespace {

using Packages = std::vector<const LockedPackage*>;

/// The graph cut down to trees: each package is opened once, where it is nearest to a root.
class Forest {
public:
    Forest(const DependencyGraph& graph, std::uint64_t depth) : graph_(graph), depth_(depth) {}

    void add_roots(const Packages& packages);
    const Packages& roots() const { return roots_; }
    bool holds(const LockedPackage& package) const { return places_.contains(&package); }
    bool shows(const LockedPackage& package) const {
        return holds(package) && places_.at(&package).depth <= depth_;
    }
    void print(Console& console) const;

private:
    struct Place {
        const LockedPackage* parent = nullptr;
        std::uint64_t depth = 0;
    };

    /// Whether a package was left closed because it is opened elsewhere.
    bool print_below(Console& console, const LockedPackage& parent,
                     const std::string& indent) const;

    const DependencyGraph& graph_;
    std::uint64_t depth_;
    Packages roots_;
    std::map<const LockedPackage*, Place> places_;
};

void Forest::add_roots(const Packages& packages) {
    std::deque<const LockedPackage*> waiting;
    for (const LockedPackage* root : packages) {
        if (places_.emplace(root, Place{}).second) {
            roots_.push_back(root);
            waiting.push_back(root);
        }
    }
    for (; !waiting.empty(); waiting.pop_front()) {
        const Place below{waiting.front(), places_[waiting.front()].depth + 1};
        for (const auto* edge : graph_.dependencies(waiting.front())) {
            if (places_.emplace(edge->to, below).second) {
                waiting.push_back(edge->to);
            }
        }
    }
}

bool Forest::print_below(Console& console, const LockedPackage& parent,
                         const std::string& indent) const {
    if (places_.at(&parent).depth >= depth_) {
        return false;
    }
    bool repeated = false;
    const auto edges = graph_.dependencies(&parent);
    for (const auto* edge : edges) {
        const bool is_last = edge == edges.back();
        const std::string line = indent + (is_last ? "└── " : "├── ") + package_label(*edge->to);
        if (places_.at(edge->to).parent == &parent) {
            console.print(line);
            repeated |= print_below(console, *edge->to, indent + (is_last ? "    " : "│   "));
        } else if (graph_.dependencies(edge->to).empty()) {
            console.print(line);
        } else {
            console.print(line + " (*)", Console::Style::dim);
            repeated = true;
        }
    }
    return repeated;
}

void Forest::print(Console& console) const {
    bool repeated = false;
    for (const LockedPackage* root : roots_) {
        console.print(package_label(*root), Console::Style::bold);
        repeated |= print_below(console, *root, "");
    }
    if (repeated) {
        console.print("(*) its dependencies are shown elsewhere", Console::Style::dim);
    }
}

/// The requests, then whatever the solve added on its own.
void add_all_roots(Forest& forest, const DependencyGraph& graph, const LockedTarget& section) {
    Packages requested;
    for (const auto* edge : graph.dependencies(nullptr)) {
        requested.push_back(edge->to);
    }
    forest.add_roots(requested);
    for (const bool in_cycle : {false, true}) {
        for (const LockedPackage& package : section.packages) {
            if (in_cycle || graph.dependents(package).empty()) {
                forest.add_roots({&package});
            }
        }
    }
}

Json reference(const LockedPackage& package) {
    return Json::Object{{"name", package.name.str()}, {"kind", to_string(package.kind())}};
}

Json tree_json(const Forest& forest, const DependencyGraph& graph, const LockedTarget& section) {
    Json::Array roots;
    for (const LockedPackage* root : forest.roots()) {
        roots.push_back(reference(*root));
    }
    Json::Array packages;
    for (const LockedPackage& package : section.packages) {
        if (!forest.shows(package)) {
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

int tree(Invocation& invocation) {
    const auto depth = invocation.has("--depth") ? parse_unsigned(invocation.value("--depth"))
                                                 : std::numeric_limits<std::uint64_t>::max();
    if (!depth) {
        throw Error(ErrorCode::usage, "`--depth` takes a whole number, such as 1");
    }
    const LockedTarget section = viewed_section(invocation);
    const DependencyGraph graph(section);
    Forest forest(graph, *depth);
    if (invocation.has("PKG")) {
        forest.add_roots(named_packages(section, invocation.value("PKG")));
    } else {
        add_all_roots(forest, graph, section);
    }
    if (invocation.json()) {
        invocation.console().print_json(tree_json(forest, graph, section));
    } else {
        forest.print(invocation.console());
    }
    return exit_done;
}

} // namespace

Command tree_command() {
    return {.name = "tree",
            .summary = "Show what each locked package needs",
            .details = "Starts at the manifest's requests, or at PKG. Reads only lockstep.lock.\n\n"
                       "Examples:\n"
                       "  lockstep tree --depth 1\n"
                       "  lockstep tree torch",
            .options = {{"PKG", "show only this package and what it needs", Option::Takes::one},
                        {"--depth", "how many levels to show", Option::Takes::one, "N"}},
            .run = tree};
}

} // namespace lockstep::cli
