#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/lock_view.hpp"
#include "lockfiles/graph.hpp"

#include <fmt/format.h>

namespace lockstep::cli {
namespace {

using Edge = DependencyGraph::Edge;

/// The names from a request of the manifest down to the package that has this edge.
std::vector<std::string> path_above(const DependencyGraph& graph, const Edge& edge) {
    std::vector<std::string> names;
    if (edge.from != nullptr) {
        for (const LockedPackage* package : graph.path_to(*edge.from)) {
            names.push_back(package->name);
        }
    }
    return names;
}

bool is_torch(const LockedPackage& package) {
    return (package.kind == PackageKind::conda ? package.provides : package.name) == "torch";
}

Json reasons_json(const DependencyGraph& graph, const LockedPackage& package) {
    Json requested;
    Json::Array dependents;
    for (const Edge* edge : graph.dependents(package)) {
        if (edge->from == nullptr) {
            requested = edge->requirement;
            continue;
        }
        dependents.emplace_back(Json::Object{{"name", edge->from->name},
                                             {"version", edge->from->version},
                                             {"kind", to_string(edge->from->kind)},
                                             {"requirement", edge->requirement},
                                             {"path", path_above(graph, *edge)}});
    }
    return package_record(package).set("requested", requested).set("required_by", dependents);
}

std::string reason_line(const DependencyGraph& graph, const Edge& edge) {
    if (edge.from == nullptr) {
        return fmt::format("  lockstep.toml asks for `{}`", edge.requirement);
    }
    const std::vector<std::string> path = path_above(graph, edge);
    return fmt::format("  {} needs `{}`{}", package_label(*edge.from), edge.requirement,
                       path.empty() ? "" : "  [lockstep.toml -> " + join(path, " -> ") + "]");
}

void print_reasons(Console& console, const LockedTarget& section, const DependencyGraph& graph,
                   const LockedPackage& package) {
    const bool is_renamed = !package.provides.empty() && package.provides != package.name;
    console.print(fmt::format("{} from {}{}", package_label(package), package.source,
                              is_renamed ? ", which provides `" + package.provides + "`" : ""),
                  Console::Style::bold);
    const auto edges = graph.dependents(package);
    for (const Edge* edge : edges) {
        console.print(reason_line(graph, *edge));
    }
    if (edges.empty()) {
        console.print("  no package needs it by name; the solve added it");
    }
    if (is_torch(package) && !section.torch_backend_reason.empty()) {
        console.print(fmt::format("  the backend is `{}`: {}", section.torch_backend,
                                  section.torch_backend_reason));
    }
}

int why(Invocation& invocation) {
    const LockedTarget section = viewed_section(invocation);
    const DependencyGraph graph(section);
    Json::Array packages;
    for (const LockedPackage* package : named_packages(section, invocation.value("PKG"))) {
        if (invocation.json()) {
            packages.push_back(reasons_json(graph, *package));
        } else {
            print_reasons(invocation.console(), section, graph, *package);
        }
    }
    if (invocation.json()) {
        invocation.console().print_json(
            Json::Object{{"target", section.spec.name}, {"packages", packages}});
    }
    return exit_done;
}

} // namespace

Command why_command() {
    return {.name = "why",
            .summary = "show what needs a locked package",
            .details = "Names each package that needs PKG, and the request that brought that one "
                       "in.\nReads only lockstep.lock.\n\n"
                       "Example:\n"
                       "  lockstep why filelock",
            .options = {{.name = "PKG",
                         .help = "the package's PyPI or conda name",
                         .takes = Option::Takes::one,
                         .required = true}},
            .run = why};
}

} // namespace lockstep::cli
