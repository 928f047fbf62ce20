#include "resolver/candidates/rules.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "platforms/acceptance.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::resolver {

Rules::Rules(const ResolveRequest& request, Sources& sources, std::set<std::string> withheld)
    : request_(request), sources_(sources), names_(request.spec.sources.conda_names),
      withheld_(std::move(withheld)), recorded_(std::make_shared<RecordedSources>()) {
    if (request.alignment) {
        wishes_ = std::make_shared<WishList>(*request.alignment);
    }
    if (request.previous == nullptr) {
        return;
    }
    *recorded_ = RecordedSources({request.previous});
    for (const LockedPackage& package : request.previous->packages) {
        const PackageName* project = package.project();
        if (request.upgrades(package.name) || (project != nullptr && request.upgrades(*project))) {
            continue;
        }
        if (package.is_conda()) {
            conda_preferences_[package.name] = &package;
        }
        if (project != nullptr) {
            project_preferences_[*project] = &package;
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
    const bool plain = std::ranges::all_of(python, [](char c) { return is_digit(c) || c == '.'; });
    return conda::MatchSpec::parse(
        fmt::format("python {}{}{}", python, plain ? ".*" : "", free_threaded ? " *t" : ""));
}

std::vector<std::string> Rules::channels_for(const std::string& name) const {
    if (!uses_conda()) {
        return {};
    }
    for (const conda::MatchSpec& wanted : spec().requests.conda) {
        if (wanted.name == name && !wanted.channel.empty()) {
            return {wanted.channel};
        }
    }
    return spec().sources.channels;
}

std::vector<std::string> Rules::indexes_for(const std::string& project) const {
    const std::string* tied = find_in(spec().sources.package_index, project);
    return tied != nullptr ? std::vector{*tied} : spec().sources.indexes;
}

std::vector<std::string> Rules::subdirs() const {
    return {to_string(spec().facts.platform), "noarch"};
}

void Rules::prefetch_channels() const {
    for (const std::string& channel : channels_for("")) {
        for (const std::string& subdir : subdirs()) {
            sources_.channel(channel).prefetch_records(subdir, "");
        }
    }
}

SourceReader& Rules::source_reader() const {
    return request_.source_reader != nullptr ? *request_.source_reader : *recorded_;
}

const LockedPackage* Rules::preference(Ecosystem ecosystem, const std::string& name) const {
    const auto& all = ecosystem == Ecosystem::conda ? conda_preferences_ : project_preferences_;
    const auto found = all.find(name);
    return found == all.end() ? nullptr : found->second;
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
    const bool listed = std::ranges::any_of(exempt, [&](const std::string& name) {
        return name == source || std::string(find_links_prefix) + name == source;
    });
    return listed ? std::nullopt : spec.policy.exclude_newer;
}

std::vector<std::string> find_links_sources(const SourceSettings& settings) {
    return transformed(settings.find_links, [](const std::string& location) {
        return std::string(find_links_prefix) + location;
    });
}

pypi::Version project_version(const conda::Version& version) {
    return pypi::Version::try_parse(version.str()).value_or(pypi::Version());
}

} // namespace lockstep::resolver
