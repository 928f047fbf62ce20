#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/render/comparison.hpp"
#include "cli/render/lock.hpp"
#include "compare/diff/snapshot.hpp"
#include "lockfiles/lock/selection.hpp"
#include "project/inspect/viewing.hpp"

#include <algorithm>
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

Json reasons_json(const DependencyGraph& graph, const LockedPackage& package) {
    Json requested;
    Json::Array dependents;
    for (const Edge* edge : graph.dependents(package)) {
        if (edge->from == nullptr) {
            requested = edge->requirement;
            continue;
        }
        dependents.emplace_back(Json::Object{{"name", edge->from->name.str()},
                                             {"version", edge->from->version.str()},
                                             {"kind", to_string(edge->from->kind())},
                                             {"requirement", edge->requirement},
                                             {"path", path_above(graph, *edge)}});
    }
    return package_record(package).set("requested", requested).set("required_by", dependents);
}

std::string reason_line(const DependencyGraph& graph, const Edge& edge,
                        const LockedTarget& section) {
    const ManifestFile& manifest = section.spec.manifest;
    if (edge.from == nullptr) {
        const std::vector<std::string> groups = groups_asking_for(section, *edge.to);
        return fmt::format("  {} asks for `{}`{}", manifest.name, edge.requirement,
                           groups.empty() ? "" : " in " + groups_in_words(groups));
    }
    const std::vector<std::string> path = path_above(graph, edge);
    return fmt::format(
        "  {} needs `{}`{}", package_label(*edge.from), edge.requirement,
        path.empty() ? "" : fmt::format("  [{} -> {}]", manifest.name, join(path, " -> ")));
}

void print_build_environment(Console& console, const LockedTarget& section,
                             const LockedPackage& package) {
    if (const LockedGit* git = package.git()) {
        console.print("  it is locked at commit " + git->commit);
    }
    std::vector<std::string> tools;
    for (const LockedPackage& tool : package.build_packages()) {
        if (std::ranges::none_of(section.packages, [&](const LockedPackage& own) {
                return own.name == tool.name &&
                       diff::file_of(own).sha256 == diff::file_of(tool).sha256;
            })) {
            tools.push_back(fmt::format("{} {}", tool.name, tool.version));
        }
    }
    if (const std::size_t shared = package.build_packages().size() - tools.size(); shared > 0) {
        tools.push_back(count_of(shared, "package") + " of the target");
    }
    if (!tools.empty()) {
        console.print("  it is built with " + list_in_words(tools));
    }
}

void print_reasons(Console& console, const LockedTarget& section, const DependencyGraph& graph,
                   const LockedPackage& package) {
    std::vector<std::string> others = package.projects();
    std::erase(others, package.name.str());
    console.print(
        fmt::format(
            "{} from {}{}", package_label(package), package.url.value_or(package.source.str()),
            others.empty() ? "" : ", which provides " + list_in_words(each_in_backticks(others))),
        Console::Style::bold);
    const auto edges = graph.dependents(package);
    for (const Edge* edge : edges) {
        console.print(reason_line(graph, *edge, section));
    }
    if (edges.empty()) {
        console.print("  no package needs it by name; the solve added it");
    }
    print_build_environment(console, section, package);
    if (package.installs("torch") && !section.torch_backend_reason.empty()) {
        console.print(fmt::format("  the backend is `{}`: {}", section.torch_backend,
                                  section.torch_backend_reason));
    }
}

/// Prints why the versions were passed over, and gives the same as JSON.
Json show_newer(Console& console, const std::vector<variance::PassedOver>& runs) {
    console.print(runs.empty() ? "  its source has no newer version" : "  why no newer version:");
    Json::Array all;
    for (variance::PassedOver run : runs) {
        for (diff::Cause& cause : run.causes) {
            cause.detail = run.subject() + " " + cause.detail;
            console.print("    " + cause.detail);
        }
        all.emplace_back(
            Json::Object{{"versions", run.versions}, {"causes", causes_json(run.causes)}});
    }
    return all;
}

int why(Invocation& invocation, const std::string& name) {
    const LockedTarget section = viewed_section(invocation);
    const DependencyGraph graph(section);
    Json::Array packages;
    for (const LockedPackage* package : named_packages(section, name)) {
        print_reasons(invocation.console, section, graph, *package);
        const auto newer = invocation.console.json || !package->url
                               ? newer_versions(section, *package, invocation)
                               : std::nullopt;
        packages.push_back(
            reasons_json(graph, *package)
                .set("newer", newer ? show_newer(invocation.console, *newer) : Json()));
    }
    invocation.console.print_json(
        Json::Object{{"target", section.spec.name}, {"packages", packages}});
    return exit_done;
}

} // namespace

Command why_command() {
    const auto o = std::make_shared<std::string>();
    return {.name = "why",
            .summary = "Show what needs a locked package, and why it is not newer",
            .details = "Names each package that needs PKG, and the request that brought that one "
                       "in.\nThen asks its source why no newer version was taken.\n\n"
                       "Example:\n"
                       "  lockstep why filelock",
            .options = {required({"PKG", &*o, "the package's PyPI or conda name"})},
            .run = runs(why, o)};
}

} // namespace lockstep::cli
