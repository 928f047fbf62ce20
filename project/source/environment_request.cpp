#include "project/source/environment_request.hpp"

#include "lockfiles/lock/graph.hpp"
#include "lockfiles/spec/freshness.hpp"
#include "packages/pypi/name.hpp"

#include <algorithm>
#include <set>

namespace lockstep {
namespace {

/// The target without what bears only on its own packages.
TargetSpec without_requests(TargetSpec spec) {
    spec.requests.pypi.clear();
    spec.requests.conda.clear();
    spec.policy.constraints.clear();
    spec.policy.pypi_pins.clear();
    spec.policy.conda_pins.clear();
    return spec;
}

bool takes_same_place(const LockedPackage& a, const LockedPackage& b) {
    if (a.is_conda() && b.is_conda()) {
        return a.name == b.name;
    }
    return a.project() != nullptr && b.installs(*a.project());
}

void ask_for_exactly(const LockedPackage& package, TargetSpec& spec) {
    const std::string exactly = "==" + package.version.str();
    if (const LockedConda* build = package.conda()) {
        spec.requests.conda.push_back({.name = package.name,
                                       .version = conda::VersionSpec::parse(exactly),
                                       .build = build->build,
                                       .channel = package.source});
        return;
    }
    pypi::Requirement request{.name = package.name, .url = package.url.value_or("")};
    if (!package.url) {
        request.specifiers = pypi::SpecifierSet::parse(exactly, pypi::Strictness::lenient);
        spec.sources.package_index[package.name] = package.source.str();
    } else if (package.is_source() && package.kind() != PackageKind::sdist &&
               !package.source_build()->subdirectory.empty()) {
        request.url += "#subdirectory=" + package.source_build()->subdirectory;
    }
    // First, since the first address that is given for a project is the one that counts.
    spec.requests.pypi.insert(spec.requests.pypi.begin(), std::move(request));
}

} // namespace

bool holds_any(const std::vector<LockedPackage>& packages, const std::vector<std::string>& names) {
    return std::any_of(packages.begin(), packages.end(), [&](const LockedPackage& package) {
        const auto is_named = [&](const std::string& name) {
            const std::string wanted = pypi::normalize_name(name);
            return wanted == pypi::normalize_name(package.name) || package.installs(wanted);
        };
        return std::any_of(names.begin(), names.end(), is_named) ||
               holds_any(package.build_packages(), names);
    });
}

std::vector<const LockedPackage*> with_dependencies(const LockedTarget& target,
                                                    const std::vector<std::string>& names) {
    std::vector<const LockedPackage*> waiting;
    for (const std::string& name : names) {
        const auto named = find_packages(target, name);
        waiting.insert(waiting.end(), named.begin(), named.end());
    }
    if (waiting.empty()) {
        return {};
    }
    const DependencyGraph graph(target);
    std::set<const LockedPackage*> reached;
    while (!waiting.empty()) {
        const LockedPackage* package = waiting.back();
        waiting.pop_back();
        if (reached.insert(package).second) {
            for (const DependencyGraph::Edge* edge : graph.dependencies(package)) {
                waiting.push_back(edge->to);
            }
        }
    }
    return {reached.begin(), reached.end()};
}

const LockedPackage* find_same_file(const std::vector<LockedPackage>& packages,
                                    const LockedPackage& package) {
    const auto identity = [](const LockedPackage& each) {
        const LockedFile* file = each.file();
        return std::tuple(each.kind(), file != nullptr ? file->name : "", each.url,
                          each.is_source() ? each.source_build()->subdirectory : "",
                          each.git() != nullptr ? each.git()->commit : "",
                          file != nullptr ? file->sha256 : each.folder()->metadata_digest);
    };
    const auto found = std::find_if(packages.begin(), packages.end(), [&](const auto& other) {
        return other.name == package.name && identity(other) == identity(package);
    });
    return found == packages.end() ? nullptr : &*found;
}

bool builds_alike(const TargetSpec& before, const TargetSpec& now, const LockedPackage& package) {
    const auto relevant = [&](const TargetSpec& whole) {
        TargetSpec spec = without_requests(whole);
        spec.environment.variables.clear();
        spec.environment.numerics = Numerics::native;
        std::erase_if(spec.builds, [&](const auto& entry) {
            return entry.first != package.name &&
                   !holds_any(package.build_packages(), {entry.first});
        });
        return spec;
    };
    return spec_changes(relevant(before), relevant(now)).empty();
}

TargetSpec environment_spec(const TargetSpec& target, const EnvironmentNeeds& needs,
                            const std::vector<std::string>& building) {
    TargetSpec spec = without_requests(target);
    spec.requests.pypi = needs.pypi;
    spec.requests.conda = needs.conda;
    // The fixed files go together only under the overrides that they were locked with.
    std::erase_if(spec.policy.overrides, [&](const pypi::Requirement& each) {
        return std::none_of(needs.fixed.begin(), needs.fixed.end(), [&](const auto& package) {
            return package.name == each.name || package.installs(each.name);
        });
    });
    for (const LockedPackage& package : needs.fixed) {
        ask_for_exactly(package, spec);
    }
    for (const std::string& project : building) {
        if (const auto settings = spec.builds.find(project); settings != spec.builds.end()) {
            settings->second.from_source = false;
        }
    }
    return spec;
}

LockedTarget environment_pins(const LockedTarget& target, const TargetSpec& spec,
                              const EnvironmentNeeds& needs,
                              const std::vector<LockedPackage>& earlier) {
    LockedTarget pins{.spec = spec, .packages = needs.fixed};
    const auto add = [&](const LockedPackage& package) {
        if (std::none_of(pins.packages.begin(), pins.packages.end(),
                         [&](const auto& other) { return takes_same_place(other, package); })) {
            pins.packages.push_back(package);
        }
    };
    std::for_each(earlier.begin(), earlier.end(), add);
    for (const LockedPackage* package : with_dependencies(target, {"python"})) {
        add(*package);
    }
    return pins;
}

} // namespace lockstep
