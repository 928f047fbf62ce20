#include "interop/export/export.hpp"

#include "base/lists.hpp"
#include "base/url.hpp"
#include "base/variables.hpp"
#include "lockfiles/lock/graph.hpp"

#include <algorithm>
#include <set>

namespace lockstep::interop {
namespace {

class InstallOrder {
public:
    explicit InstallOrder(const LockedTarget& section) : graph_(section) {
        for (const LockedPackage& package : section.packages) {
            if (package.name == "python") {
                visit(package, false);
            }
        }
        for (const LockedPackage& package : section.packages) {
            visit(package, true);
        }
    }

    const std::vector<const LockedPackage*>& sorted() const { return sorted_; }

private:
    /// Python may depend on packages that cannot be installed without it, such as pip.
    void visit(const LockedPackage& package, bool has_python) {
        const LockedConda* build = package.conda();
        if (build == nullptr) {
            return;
        }
        const bool needs_python = build->noarch == conda::Noarch::python || package.name == "pip";
        if ((needs_python && !has_python) || !visited_.insert(&package).second) {
            return;
        }
        for (const DependencyGraph::Edge* edge : graph_.dependencies(&package)) {
            visit(*edge->to, has_python);
        }
        sorted_.push_back(&package);
    }

    DependencyGraph graph_;
    std::set<const LockedPackage*> visited_;
    std::vector<const LockedPackage*> sorted_;
};

} // namespace

std::vector<const LockedPackage*> conda_install_order(const LockedTarget& section) {
    return InstallOrder(section).sorted();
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
    const auto written = referenced_variables(text);
    const std::set<std::string> names(written.begin(), written.end());
    return {names.begin(), names.end()};
}

} // namespace lockstep::interop
