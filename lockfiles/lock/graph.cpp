#include "lockfiles/lock/graph.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "lockfiles/lock/conda_needs.hpp"
#include "packages/conda/project_names.hpp"
#include "packages/pypi/name.hpp"
#include "platforms/acceptance.hpp"

#include <algorithm>
#include <deque>

namespace lockstep {
namespace {

using Edge = DependencyGraph::Edge;

/// Collects the edges from one package, or from the manifest.
class EdgeList {
public:
    EdgeList(const Providers& providers, const LockedPackage* from)
        : providers_(providers), from_(from) {}

    void add_conda(const std::string& name, const std::string& requirement) {
        for (const LockedPackage* package : providers_.of_conda_name(name)) {
            add(*package, requirement);
        }
    }

    void add_project(const pypi::Requirement& requirement) {
        for (const LockedPackage* package : providers_.of_project(requirement.name)) {
            add(*package, requirement.str_without_marker());
        }
    }

    void append_to(std::vector<Edge>& edges) const {
        for (const auto& [to, requirements] : requirements_) {
            edges.push_back({from_, to, join(requirements, "; ")});
        }
    }

private:
    void add(const LockedPackage& to, const std::string& requirement) {
        // A package may require itself to take in its own extras.
        if (&to != from_) {
            add_once(requirements_[&to], requirement);
        }
    }

    const Providers& providers_;
    const LockedPackage* from_;
    std::map<const LockedPackage*, std::vector<std::string>> requirements_;
};

EdgeList requests_of(const LockedTarget& target, const Providers& providers) {
    const TargetSpec& spec = target.spec;
    const auto environment =
        marker_environment(spec.facts, target.python.value_or(pypi::Version()));
    EdgeList edges(providers, nullptr);
    for (const conda::MatchSpec& request : spec.requests.conda) {
        if (condition_holds(request, target)) {
            edges.add_conda(request.name, request.str());
        }
    }
    for (const pypi::Requirement& request : spec.requests.pypi) {
        if (request.marker.evaluate(environment)) {
            edges.add_project(request);
        }
    }
    if (brings_python(spec, spec.requests)) {
        edges.add_conda("python", std::string(trim("python " + spec.python)));
    }
    return edges;
}

} // namespace

Providers::Providers(const LockedTarget& target) {
    for (const LockedPackage& package : target.packages) {
        if (package.is_conda()) {
            by_conda_name_[package.name].push_back(&package);
        }
        for (const std::string& project : package.projects()) {
            by_project_[project].push_back(&package);
        }
    }
}

Providers::Packages Providers::of_conda_name(const std::string& name) const {
    const Packages* found = find_in(by_conda_name_, name);
    return found != nullptr ? *found : Packages();
}

Providers::Packages Providers::of_project(const std::string& project) const {
    const Packages* all = find_in(by_project_, project);
    if (all == nullptr) {
        return {};
    }
    Packages meeting = *all;
    std::erase_if(meeting, [](const LockedPackage* package) {
        return package->is_conda() && !package->conda()->stands_in;
    });
    return meeting.empty() ? *all : meeting;
}

bool brings_python(const TargetSpec& spec, const Requests& requests) {
    return !spec.python.empty() || !requests.pypi.empty();
}

DependencyGraph::DependencyGraph(const LockedTarget& target) {
    const Providers providers(target);
    requests_of(target, providers).append_to(edges_);
    for (const LockedPackage& package : target.packages) {
        EdgeList edges(providers, &package);
        if (const LockedConda* build = package.conda()) {
            for (const LockedMatchSpec& dependency : depends_in(target, *build)) {
                edges.add_conda(dependency.parse().name, dependency.str());
            }
        }
        for (const LockedRequirement& requirement : package.requirements) {
            edges.add_project(requirement.parse());
        }
        edges.append_to(edges_);
    }
    // A search by breadth finds the shortest paths.
    for (std::deque<const LockedPackage*> waiting{nullptr}; !waiting.empty(); waiting.pop_front()) {
        for (const Edge* edge : dependencies(waiting.front())) {
            if (nearest_.emplace(edge->to, edge - edges_.data()).second) {
                waiting.push_back(edge->to);
            }
        }
    }
}

std::vector<const Edge*> DependencyGraph::dependencies(const LockedPackage* package) const {
    std::vector<const Edge*> found;
    for (const Edge& edge : edges_) {
        if (edge.from == package) {
            found.push_back(&edge);
        }
    }
    return found;
}

std::vector<const Edge*> DependencyGraph::dependents(const LockedPackage& package) const {
    std::vector<const Edge*> found;
    for (const Edge& edge : edges_) {
        if (edge.to == &package) {
            found.push_back(&edge);
        }
    }
    return found;
}

const Edge* DependencyGraph::nearest_dependent(const LockedPackage& package) const {
    const auto found = nearest_.find(&package);
    return found == nearest_.end() ? nullptr : &edges_[found->second];
}

std::vector<const LockedPackage*> DependencyGraph::path_to(const LockedPackage& package) const {
    std::vector<const LockedPackage*> path;
    for (const Edge* edge = nearest_dependent(package); edge != nullptr;
         edge = edge->from == nullptr ? nullptr : nearest_dependent(*edge->from)) {
        path.push_back(edge->to);
    }
    std::reverse(path.begin(), path.end());
    return path;
}

std::vector<const LockedPackage*> find_packages(const LockedTarget& target, std::string_view name) {
    const std::string conda_name = to_lower(trim(name));
    const auto with_project = [&](const std::string& project) {
        std::vector<const LockedPackage*> found;
        for (const LockedPackage& package : target.packages) {
            if ((package.is_conda() && package.name == conda_name) || package.installs(project)) {
                found.push_back(&package);
            }
        }
        return found;
    };
    const auto found = with_project(pypi::normalize_name(conda_name));
    return found.empty() ? with_project(conda::ProjectNames(target.spec.sources.conda_names)
                                            .listed_project(conda_name))
                         : found;
}

Json package_record(const LockedPackage& package) {
    const LockedFile file = package.file() != nullptr ? *package.file() : LockedFile{};
    const LockedConda* build = package.conda();
    return Json::Object{
        {"name", package.name.str()},
        {"version", package.version.str()},
        {"kind", to_string(package.kind())},
        {"source", package.source.str()},
        {"file", file.name},
        {"sha256", file.sha256 ? Json(file.sha256->hex()) : Json()},
        {"size", file.size},
        {"project", package.project() != nullptr ? Json(package.project()->str()) : Json()},
        {"build", build != nullptr ? text_or_null(build->build) : Json()},
        {"subdir", build != nullptr ? text_or_null(build->subdir) : Json()},
        {"url", package.url},
        {"extras", package.extras},
        {"upload_time", file.upload_time ? Json(file.upload_time->str()) : Json()},
        {"yanked", file.yanked}};
}

} // namespace lockstep
