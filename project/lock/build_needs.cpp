#include "project/lock/build_needs.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "install/build/project_tools.hpp"
#include "lockfiles/lock/graph.hpp"
#include "lockfiles/lock/strict.hpp"
#include "lockfiles/spec/freshness.hpp"
#include "packages/pypi/name.hpp"
#include "platforms/acceptance.hpp"
#include "project/lock/source_catalog.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <set>

namespace lockstep {
namespace {

/// The target without what bears only on its own packages.
TargetSpec without_requests(TargetSpec spec) {
    spec.requests = {};
    spec.groups.clear();
    spec.default_groups.clear();
    spec.policy.constraints.clear();
    spec.policy.pypi_pins.clear();
    spec.policy.conda_pins.clear();
    return spec;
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

bool applies_to(const pypi::Requirement& requirement, const LockedTarget& target) {
    return requirement.marker.evaluate(
        marker_environment(target.spec.facts, target.python.value_or(pypi::Version())));
}

bool is_met_by(const pypi::Requirement& requirement, const LockedPackage& package) {
    const auto version = package.version.pep440();
    return requirement.url.empty() ? !version || requirement.specifiers.contains(*version)
                                   : requirement.url == package.url;
}

} // namespace

bool takes_same_place(const LockedPackage& a, const LockedPackage& b) {
    if (a.is_conda() && b.is_conda()) {
        return a.name == b.name;
    }
    return std::ranges::any_of(a.projects(), [&](const auto& one) { return b.installs(one); });
}

bool holds_any(const LockedPackage& package, const std::vector<std::string>& names) {
    const auto is_named = [&](const std::string& name) {
        const std::string wanted = pypi::normalize_name(name);
        return wanted == pypi::normalize_name(package.name) || package.installs(wanted);
    };
    return std::ranges::any_of(names, is_named) || holds_any(package.build_packages(), names);
}

bool holds_any(const std::vector<LockedPackage>& packages, const std::vector<std::string>& names) {
    return std::ranges::any_of(packages, [&](const auto& each) { return holds_any(each, names); });
}

std::vector<const LockedPackage*> with_dependencies(const LockedTarget& target,
                                                    const std::vector<std::string>& names) {
    std::vector<const LockedPackage*> waiting;
    for (const std::string& name : names) {
        append_all(waiting, find_packages(target, name));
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
            append_all(waiting,
                       transformed(graph.dependencies(package), &DependencyGraph::Edge::to));
        }
    }
    return {reached.begin(), reached.end()};
}

const LockedPackage* find_same_file(const std::vector<LockedPackage>& packages,
                                    const LockedPackage& package) {
    return first_where(packages, [&](const auto& other) {
        return other.name == package.name && content_key(other) == content_key(package);
    });
}

bool builds_alike(const TargetSpec& before, const TargetSpec& now, const LockedPackage& package) {
    const auto relevant = [&](const TargetSpec& whole) {
        TargetSpec spec = without_requests(whole);
        spec.environment.variables.clear();
        clear_strict_settings(spec.environment);
        std::erase_if(spec.builds, [&](const auto& entry) {
            return entry.first != package.name &&
                   !holds_any(package.build_packages(), {entry.first});
        });
        return spec;
    };
    return spec_changes(relevant(before), relevant(now)).empty();
}

std::vector<pypi::Requirement> usual_dynamic_needs(std::string_view backend,
                                                   const BuildSettings& settings) {
    std::vector<std::string> needs;
    if (backend == "hatchling.build" && settings.editable) {
        needs = {"editables~=0.3"};
    } else if (backend == "scikit_build_core.build") {
        needs = {"cmake", "ninja"};
    } else if (backend == "mesonpy") {
        needs = {"ninja", "patchelf; sys_platform == 'linux'"};
    }
    std::vector<pypi::Requirement> requirements;
    for (const std::string& text : needs) {
        auto requirement = pypi::Requirement::parse(text);
        if (std::ranges::none_of(settings.conda,
                                 [&](const auto& tool) { return tool.name == requirement.name; })) {
            requirements.push_back(std::move(requirement));
        }
    }
    return requirements;
}

std::optional<Conflict> built_with_other_torch(const LockedTarget& target) {
    const LockedPackage* torch = installer_of(target.packages, "torch");
    if (torch == nullptr) {
        return std::nullopt;
    }
    const auto release_of = [](const LockedPackage& package) {
        return package.version.pep440().value_or(pypi::Version()).without_local();
    };
    for (const LockedPackage& package : target.packages) {
        const LockedPackage* other = installer_of(package.build_packages(), "torch");
        if (other == nullptr || &package == torch || release_of(*other) == release_of(*torch)) {
            continue;
        }
        const ManifestFile& manifest = target.spec.manifest;
        return Conflict{
            .causes = {fmt::format("{} would be built with torch {}, and run with torch {}",
                                   source_title(package), other->version, torch->version),
                       "an extension works only with the torch that it was built against"},
            .hint = fmt::format("ask for `torch=={}`, or, to build it with torch {}, add this to "
                                "{}:\n{}\nlocked = [\"torch\"]",
                                release_of(*other).str(), torch->version, manifest.name,
                                manifest.heading("build." + package.name.str())),
            .packages = {package.name.str(), "torch"}};
    }
    return std::nullopt;
}

BuildNeeds::BuildNeeds(const LockedPackage& package, const LockedTarget& target,
                       std::vector<pypi::Requirement> declared,
                       std::vector<Diagnostic>& diagnostics)
    : package_(package), target_(target), pypi_(std::move(declared)) {
    pypi_.insert(pypi_.end(), settings_.pypi.begin(), settings_.pypi.end());
    match_torch();
    yield_to_locked(pypi_, diagnostics);
}

void BuildNeeds::add(std::vector<pypi::Requirement> more, std::vector<Diagnostic>& diagnostics) {
    yield_to_locked(more, diagnostics);
    pypi_.insert(pypi_.end(), more.begin(), more.end());
    match_torch();
}

LockedTarget BuildNeeds::start(const std::vector<const LockedPackage*>& building,
                               const std::vector<LockedPackage>& earlier) const {
    TargetSpec spec = without_requests(target_.spec);
    spec.requests = {pypi_, settings_.conda};
    // The fixed files go together only under the overrides that they were locked with.
    std::erase_if(spec.policy.overrides, [&](const pypi::Requirement& each) {
        return std::ranges::none_of(fixed, [&](const auto& package) {
            return package.name == each.name || package.installs(each.name);
        });
    });
    for (const LockedPackage& package : fixed) {
        ask_for_exactly(package, spec);
    }
    for (const LockedPackage* waiting : building) {
        if (const auto settings = spec.builds.find(waiting->name); settings != spec.builds.end()) {
            settings->second.from_source = false;
        }
    }
    LockedTarget preferred{.spec = std::move(spec), .packages = fixed};
    const auto add = [&](const LockedPackage& package) {
        if (std::ranges::none_of(preferred.packages, [&](const auto& other) {
                return takes_same_place(other, package);
            })) {
            preferred.packages.push_back(package);
        }
    };
    std::ranges::for_each(earlier, add);
    for (const LockedPackage* package : with_dependencies(target_, {"python"})) {
        add(*package);
    }
    // A wheel that the build asks for is not to give way to a conda package of the project's.
    for (const LockedPackage* package : project_tools(target_, {})) {
        if (package->project() == nullptr) {
            add(*package);
        }
    }
    return preferred;
}

/// Sets `locked`, with torch if the requirements ask for one like the target's, because an
/// extension works only with the torch that it was built against.
void BuildNeeds::match_torch() {
    locked = settings_.locked;
    const LockedPackage* torch = installer_of(target_.packages, "torch");
    const auto has_torch = [&](const std::string& name) {
        return contains(find_packages(target_, name), torch);
    };
    if (torch == nullptr || package_.name == "torch" || std::ranges::any_of(locked, has_torch)) {
        return;
    }
    bool wanted = false;
    for (const pypi::Requirement& requirement : pypi_) {
        if (requirement.name != "torch" || !applies_to(requirement, target_)) {
            continue;
        }
        if (!is_met_by(requirement, *torch)) {
            return;
        }
        wanted = true;
    }
    if (wanted) {
        locked.emplace_back("torch");
    }
}

/// Lets the target's version of each project in `[build.NAME] locked` meet the requirements on it,
/// with a warning for each that it would not.
void BuildNeeds::yield_to_locked(std::vector<pypi::Requirement>& requirements,
                                 std::vector<Diagnostic>& diagnostics) const {
    for (const std::string& name : settings_.locked) {
        for (const LockedPackage* given : find_packages(target_, name)) {
            for (pypi::Requirement& requirement : requirements) {
                if (!given->installs(requirement.name) || !applies_to(requirement, target_) ||
                    is_met_by(requirement, *given)) {
                    continue;
                }
                diagnostics.push_back(
                    {fmt::format("{} asks for `{}` to build, and gets the locked {} {}",
                                 source_title(package_), requirement.str_without_marker(),
                                 requirement.name, given->version),
                     "if its build fails, lock a version that it asks for"});
                requirement.specifiers = {};
                requirement.url.clear();
            }
        }
    }
}

Error BuildNeeds::failure(const Conflict& conflict) const {
    std::vector<std::string> causes = conflict.sentences("its build needs");
    std::vector<std::string> own;
    for (const LockedPackage& each : fixed) {
        if (conflict.packages.contains(each.name) ||
            (each.project() != nullptr && conflict.packages.contains(*each.project()))) {
            own.push_back(fmt::format("{} {}", each.name, each.version));
        }
    }
    if (!own.empty()) {
        causes.push_back(fmt::format("it is built with the target's own {}", list_in_words(own)));
    }
    std::string hint = fmt::format(
        "these come from its `[build-system]`, its backend and `{}` in {}",
        target_.spec.manifest.heading("build." + package_.name.str()), target_.spec.manifest.name);
    if (conflict.hint_kind != HintKind::loosen_requests) {
        hint = fmt::format("{}\n{}", conflict.hint, hint);
    }
    return {ErrorCode::no_solution, "no set of packages fits its build environment",
            std::move(causes), std::move(hint)};
}

void BuildNeeds::check_held(const LockedTarget& environment) const {
    for (const LockedPackage& wanted : fixed) {
        if (find_same_file(environment.packages, wanted) == nullptr) {
            throw Error(ErrorCode::no_solution,
                        fmt::format("its build environment cannot hold the locked {} {}",
                                    wanted.name, wanted.version),
                        {"its other build requirements lead to another file of that version"},
                        fmt::format("take `{}`, or what needs it, out of `locked`", wanted.name));
        }
    }
}

} // namespace lockstep
