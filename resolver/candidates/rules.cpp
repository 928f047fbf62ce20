#include "resolver/candidates/rules.hpp"

#include "base/text.hpp"
#include "packages/pypi/name.hpp"
#include "platforms/acceptance.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::resolver {
namespace {

const LockedPackage* find_pin(const std::map<std::string, const LockedPackage*>& pins,
                              const std::string& name) {
    const auto found = pins.find(name);
    return found == pins.end() ? nullptr : found->second;
}

} // namespace

Rules::Rules(const ResolveRequest& request, Sources& sources)
    : request_(request), sources_(sources), names_(request.spec.sources.conda_names) {
    if (request.previous == nullptr) {
        return;
    }
    for (const LockedPackage& package : request.previous->packages) {
        const PackageName* project = package.project();
        if (is_upgraded(package.name) || (project != nullptr && is_upgraded(*project))) {
            continue;
        }
        if (package.is_conda()) {
            conda_pins_[package.name] = &package;
        }
        if (project != nullptr) {
            project_pins_[*project] = &package;
        }
    }
}

std::optional<conda::MatchSpec> Rules::python_spec() const {
    std::string_view python = spec().python;
    if (python.empty()) {
        return std::nullopt;
    }
    const bool free_threaded = python.ends_with('t');
    python.remove_suffix(free_threaded ? 1 : 0);
    const bool plain =
        std::all_of(python.begin(), python.end(), [](char c) { return is_digit(c) || c == '.'; });
    return conda::MatchSpec::parse(
        fmt::format("python {}{}{}", python, plain ? ".*" : "", free_threaded ? " *t" : ""));
}

std::vector<std::string> Rules::channels_for(const std::string& name) const {
    if (!uses_conda()) {
        return {};
    }
    for (const auto* specs : {&spec().requests.conda, &request_.conda_constraints}) {
        for (const conda::MatchSpec& wanted : *specs) {
            if (wanted.name == name && !wanted.channel.empty()) {
                return {wanted.channel};
            }
        }
    }
    return spec().sources.channels;
}

std::vector<std::string> Rules::indexes_for(const std::string& project) const {
    const auto chosen = spec().sources.package_index.find(project);
    return chosen == spec().sources.package_index.end() ? spec().sources.indexes
                                                        : std::vector{chosen->second};
}

std::vector<std::string> Rules::subdirs() const {
    return {to_string(spec().facts.platform), "noarch"};
}

std::optional<Timestamp> Rules::cutoff_for(const std::string& source) const {
    return source_cutoff(spec(), source);
}

const LockedPackage* Rules::conda_pin(const std::string& name) const {
    return find_pin(conda_pins_, name);
}

const LockedPackage* Rules::project_pin(const std::string& project) const {
    return find_pin(project_pins_, project);
}

bool Rules::is_upgraded(const std::string& name) const {
    return std::any_of(request_.upgrade.begin(), request_.upgrade.end(),
                       [&](const std::string& given) {
                           return pypi::normalize_name(given) == pypi::normalize_name(name);
                       });
}

std::vector<const pypi::Requirement*>
Rules::about(const std::vector<pypi::Requirement>& requirements, const std::string& project) const {
    std::vector<const pypi::Requirement*> found;
    for (const pypi::Requirement& requirement : requirements) {
        if (requirement.name == project &&
            (requirement.marker.empty() ||
             (environment_ && requirement.marker.evaluate(*environment_)))) {
            found.push_back(&requirement);
        }
    }
    return found;
}

void Rules::assume_python(const pypi::Version& version) {
    environment_ = marker_environment(spec().facts, version);
}

std::optional<Timestamp> source_cutoff(const TargetSpec& spec, const std::string& source) {
    const auto& exempt = spec.policy.exclude_newer_exempt;
    const bool listed = std::any_of(exempt.begin(), exempt.end(), [&](const std::string& name) {
        return name == source || std::string(find_links_prefix) + name == source;
    });
    return listed ? std::nullopt : spec.policy.exclude_newer;
}

pypi::Version project_version(const conda::Version& version) {
    return pypi::Version::try_parse(version.str()).value_or(pypi::Version());
}

} // namespace lockstep::resolver
