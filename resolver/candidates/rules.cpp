#include "resolver/candidates/rules.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "platforms/acceptance.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::resolver {

Rules::Rules(const ResolveRequest& request, Sources& sources, std::set<std::string> withheld)
    : request_(request), sources_(sources), names_(request.spec.sources.conda_names),
      withheld_(std::move(withheld)), recorded_(std::make_shared<RecordedSources>()),
      limits_(transformed(request.moves, &VersionRequest::limit)) {
    append_all(limits_, request.limits);
    if (request.alignment) {
        wishes_ = std::make_shared<WishList>(*request.alignment);
    }
    if (request.previous == nullptr) {
        return;
    }
    *recorded_ = RecordedSources({request.previous});
    for (const LockedPackage& package : request.previous->packages) {
        const std::vector<std::string> projects = package.projects();
        const auto is_upgraded = [&](const std::string& name) { return request.upgrades(name); };
        if (is_upgraded(package.name) || std::ranges::any_of(projects, is_upgraded)) {
            continue;
        }
        if (package.is_conda()) {
            conda_preferences_[package.name] = &package;
        }
        for (const std::string& project : projects) {
            project_preferences_[project] = &package;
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
    for (const ChannelChoice& choice : channel_choices_) {
        if (choice.name == name && choice.is_tied) {
            return {choice.channel};
        }
    }
    return spec().sources.channels;
}

std::string Rules::channel_called(const std::string& written) const {
    std::vector<std::string> channels = spec().sources.channels;
    for (const conda::MatchSpec& wanted : spec().requests.conda) {
        if (!wanted.channel.empty()) {
            channels.push_back(wanted.channel);
        }
    }
    if (contains(channels, written)) {
        return written;
    }
    const std::string name =
        to_lower(holds_url(written) ? sources_.source_of(written + "/noarch/") : written);
    // A channel's name is the end of its address, on whichever host it is kept.
    const std::string* found = first_where(channels, [&](const std::string& channel) {
        const std::string* declared = find_in(spec().sources.addresses, channel);
        const std::string_view address =
            without_final_slashes(declared != nullptr ? *declared : channel);
        return to_lower(channel) == name || address == written ||
               (address.find('/') != std::string_view::npos &&
                to_lower(address).ends_with("/" + name) && !address.ends_with("/label/" + name));
    });
    return found != nullptr ? *found : "";
}

bool Rules::is_undecided(const std::string& name, const std::string& channel) const {
    return std::ranges::none_of(spec().requests.conda,
                                [&](const conda::MatchSpec& wanted) {
                                    return wanted.name == name && !wanted.channel.empty();
                                }) &&
           std::ranges::none_of(channel_choices_, [&](const ChannelChoice& choice) {
               return choice.name == name && (choice.is_tied || choice.channel == channel);
           });
}

Rules Rules::with_channel_choices(std::vector<ChannelChoice> choices) const {
    Rules rules = *this;
    rules.channel_choices_ = std::move(choices);
    return rules;
}

std::vector<std::string> Rules::indexes_for(const std::string& project) const {
    const std::string* tied = find_in(spec().sources.package_index, project);
    // The choice of torch ties whole series of its parts, such as `rocm-sdk-*`.
    for (const auto& [name, index] : spec().sources.package_index) {
        if (tied == nullptr && name.ends_with('*') && glob_matches(name, project)) {
            tied = &index;
        }
    }
    return tied != nullptr ? std::vector{*tied} : spec().sources.indexes;
}

const pypi::Metadata& Rules::metadata_of(WheelIndex& index, const pypi::IndexFile& wheel) const {
    const pypi::Metadata& own = index.metadata(wheel);
    const auto& declared = spec().build_of(own.name).metadata;
    if (!declared || (!declared->wheels && wheel.filename.ends_with(".whl")) ||
        (!declared->version.empty() &&
         pypi::Version::parse(declared->version).without_local() != own.version.without_local())) {
        return own;
    }
    return declared_->try_emplace(&own, metadata_as_declared(*declared, own.name, own.version))
        .first->second;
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

std::string Rules::object_by_limits(const PackageOffer& offer) const {
    const VersionLimit* limit =
        first_where(limits_, [&](const VersionLimit& each) { return each.bars(offer); });
    return limit != nullptr ? limit->reason : "";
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
    if (!spec.policy.exclude_newer_span.empty() && !spec.policy.exclude_newer) {
        throw Error(ErrorCode::internal, "the span of `exclude-newer` was given no time");
    }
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
