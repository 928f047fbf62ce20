#include "interop/export/export.hpp"

#include "base/lists.hpp"
#include "base/url.hpp"
#include "base/variables.hpp"
#include "lockfiles/lock/graph.hpp"

#include <set>

namespace lockstep::interop {

std::vector<const LockedPackage*> conda_install_order(const LockedTarget& section) {
    const DependencyGraph graph(section);
    std::set<const LockedPackage*> visited;
    std::vector<const LockedPackage*> sorted;
    // Python may depend on packages that cannot be installed without it, such as pip.
    const auto visit = [&](const auto& self, const LockedPackage& package,
                           bool has_python) -> void {
        const LockedConda* build = package.conda();
        if (build == nullptr ||
            (!has_python && (build->noarch == conda::Noarch::python || package.name == "pip")) ||
            !visited.insert(&package).second) {
            return;
        }
        for (const DependencyGraph::Edge* edge : graph.dependencies(&package)) {
            self(self, *edge->to, has_python);
        }
        sorted.push_back(&package);
    };
    for (const bool has_python : {false, true}) {
        for (const LockedPackage& package : section.packages) {
            if (has_python || package.name == "python") {
                visit(visit, package, has_python);
            }
        }
    }
    return sorted;
}

std::vector<std::string> channels_of(const LockedTarget& section) {
    std::vector<std::string> sources;
    for (const std::string& channel : section.spec.sources.channels) {
        add_once(sources, without_credentials(channel));
    }
    for (const LockedPackage& package : section.packages) {
        if (package.is_conda()) {
            add_once(sources, package.source);
        }
    }
    return sources;
}

std::vector<std::string> variables_named(std::string_view text) {
    return sort_unique(referenced_variables(text));
}

} // namespace lockstep::interop
