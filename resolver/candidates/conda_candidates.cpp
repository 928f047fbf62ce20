#include "resolver/candidates/conda_candidates.hpp"

#include "base/lists.hpp"
#include "lockfiles/spec/site.hpp"
#include "resolver/candidates/pins.hpp"
#include "resolver/candidates/strict_blas.hpp"

#include <algorithm>

namespace lockstep::resolver {
namespace {

std::size_t feature_count(const conda::Record& record) {
    return record.track_features.size() + record.features.size();
}

bool is_preferred(const conda::Record& record, const Package& package) {
    const LockedPackage* locked = package.preference;
    return locked != nullptr && locked->source == record.channel &&
           locked->conda()->subdir == record.subdir &&
           locked->version.str() == record.version.str() && locked->conda()->build == record.build;
}

std::optional<Rejection> rejection_of(const CondaBuild& build, const Rules& rules) {
    using Reason = Rejection::Reason;
    const conda::Record& record = *build.record;
    const auto cutoff = source_cutoff(rules.spec(), record.channel);
    if (const auto uploaded = record.upload_time(); cutoff && (!uploaded || *uploaded > *cutoff)) {
        return Rejection{Reason::date};
    }
    for (const std::string& project : build.projects) {
        for (const auto* constraint : rules.about(rules.spec().policy.constraints, project)) {
            if (!constraint->specifiers.contains(project_version(record.version))) {
                return Rejection{Reason::constraint, constraint->str()};
            }
        }
    }
    if (std::string why = object_by_pins(rules.spec(), record, build.projects); !why.empty()) {
        return Rejection{.reason = Reason::unsuitable, .detail = std::move(why), .is_by_pin = true};
    }
    if (std::string why = object_by_site(rules.spec(), record); !why.empty()) {
        return Rejection{Reason::unsuitable, std::move(why)};
    }
    if (const auto& object = rules.request().object_to_build) {
        if (std::string why = object(record); !why.empty()) {
            return Rejection{Reason::unsuitable, std::move(why)};
        }
    }
    if (rules.has_limits()) {
        if (std::string why = rules.object_by_limits(
                {Ecosystem::conda, record.name, build.projects, record.version, record.build});
            !why.empty()) {
            return Rejection{Reason::unsuitable, std::move(why)};
        }
    }
    return std::nullopt;
}

void arrange(Package& package) {
    const LockedPackage* locked = package.preference;
    auto& candidates = package.candidates;
    std::sort(candidates.begin(), candidates.end(),
              [](const Candidate& left, const Candidate& right) {
                  const conda::Record& a = *left.record();
                  const conda::Record& b = *right.record();
                  if (const auto order = a.version <=> b.version; std::is_neq(order)) {
                      return std::is_gt(order);
                  }
                  return std::tie(b.build_number, b.timestamp_ms, a.subdir, a.filename) <
                         std::tie(a.build_number, a.timestamp_ms, b.subdir, b.filename);
              });
    for (std::size_t position = 0; position < candidates.size(); ++position) {
        candidates[position].package = &package;
        candidates[position].position = position;
        package.ranking.push_back(position);
    }
    const auto key = [&](std::size_t position) {
        const conda::Record& record = *candidates[position].record();
        return std::tuple(!is_preferred(record, package), feature_count(record),
                          locked != nullptr && locked->version.str() != record.version.str(),
                          position);
    };
    std::ranges::sort(package.ranking, {}, key);
}

/// What a build's dependencies leave possible.
struct Reach {
    std::size_t features = 0; ///< dependencies that need a tracked feature; also a shunned BLAS
    /// By name, the newest version that can be had; null if none can.
    std::map<std::string_view, const conda::Version*> newest{};
};

Reach reach_of(const Candidate& candidate, bool shuns_mkl) {
    Reach reach{.features = shuns_mkl && is_for_mkl(*candidate.record()) ? 1U : 0U};
    for (const Edge& edge : candidate.edges) {
        const Dependency& dependency = *edge.dependency;
        if (dependency.is_constraint || !edge.always_applies()) {
            continue;
        }
        const auto record = [&](std::size_t at) {
            return dependency.package->candidates[at].record();
        };
        const auto& matches = dependency.matches;
        if (!matches.empty() && std::ranges::all_of(matches, [&](std::size_t at) {
                return !record(at)->track_features.empty();
            })) {
            ++reach.features;
        }
        const conda::Version* version = matches.empty() ? nullptr : &record(matches[0])->version;
        const auto [entry, added] = reach.newest.emplace(dependency.package->name, version);
        if (!added && entry->second != nullptr &&
            (version == nullptr || *version < *entry->second)) {
            entry->second = version;
        }
    }
    return reach;
}

/// By build number, the names on which all builds of that number depend, in their order.
std::map<std::uint64_t, std::vector<std::string_view>>
shared_names(const Package& package, const std::map<std::size_t, Reach>& reaches) {
    std::map<std::uint64_t, std::vector<std::string_view>> shared;
    for (const auto& [position, reach] : reaches) {
        const auto& newest = reach.newest;
        const auto names = shared.try_emplace(package.candidates[position].record()->build_number);
        if (names.second) {
            names.first->second = transformed(newest, [](const auto& each) { return each.first; });
        }
        std::erase_if(names.first->second, [&](auto name) { return !newest.contains(name); });
    }
    return shared;
}

std::vector<std::optional<conda::Version>>
newest_versions(const Reach& reach, const std::vector<std::string_view>& names) {
    return transformed(names, [&](std::string_view name) {
        const conda::Version* version = reach.newest.at(name);
        return version != nullptr ? std::optional(*version) : std::nullopt;
    });
}

} // namespace

void list_conda_builds(Package& package, const Rules& rules) {
    for (const std::string& channel : rules.channels_for(package.name)) {
        for (const std::string& subdir : rules.subdirs()) {
            for (const conda::Record& record :
                 rules.sources().channel(channel).records(subdir, package.name)) {
                CondaBuild build{&record, rules.names().projects_of(record)};
                if (auto rejection = rejection_of(build, rules)) {
                    rejection->record = &record;
                    package.rejected.push_back(std::move(*rejection));
                } else {
                    package.candidates.push_back({.details = std::move(build)});
                }
            }
        }
        if (!package.candidates.empty() || !package.rejections().empty()) {
            package.sources = {channel};
            break;
        }
    }
    arrange(package);
}

void list_virtual(Package& package, std::span<const conda::Record> records) {
    package.is_virtual = true;
    for (const conda::Record& record : records) {
        if (record.name == package.name) {
            package.candidates.push_back({.details = CondaBuild{&record}, .loaded = true});
        }
    }
    arrange(package);
}

void heed_named_channel(Dependency& dependency, const Rules& rules) {
    const Package& package = *dependency.package;
    const std::string& written = dependency.spec.value().channel;
    if (written.empty() || package.is_virtual) {
        return;
    }
    const std::string channel = rules.channel_called(written);
    if (contains(package.sources.empty() ? rules.channels_for(package.name) : package.sources,
                 channel)) {
        return;
    }
    if (dependency.is_constraint || channel.empty() || !rules.is_undecided(package.name, channel)) {
        dependency.channel = Dependency::Channel::other;
        dependency.matches.clear();
    } else {
        dependency.channel = Dependency::Channel::undecided;
        dependency.is_constraint = true;
        dependency.matches = transformed(package.candidates, &Candidate::position);
    }
}

bool are_variants(const Candidate& one, const Candidate& other) {
    return one.package == other.package && one.record()->version == other.record()->version &&
           feature_count(*one.record()) == feature_count(*other.record());
}

Positions variants_of(const Candidate& candidate) {
    const auto& all = candidate.package->candidates;
    const conda::Record& record = *candidate.record();
    std::size_t position = candidate.position;
    while (position > 0 && all[position - 1].record()->version == record.version) {
        --position;
    }
    Positions variants;
    for (; position < all.size() && all[position].record()->version == record.version; ++position) {
        if (feature_count(*all[position].record()) == feature_count(record)) {
            variants.push_back(position);
        }
    }
    return variants;
}

void rank_variants(Package& package, const Positions& variants, const Rules& rules) {
    if (variants.size() < 2) {
        return;
    }
    const bool shuns_mkl = does_better_without_mkl(rules.request());
    std::map<std::size_t, Reach> reaches;
    for (const std::size_t position : variants) {
        const Candidate& candidate = package.candidates[position];
        if (!is_preferred(*candidate.record(), package)) {
            reaches.emplace(position, reach_of(candidate, shuns_mkl));
        }
    }
    // A feature on a dependency counts before the build number, as it does in conda's own solver.
    using Key = std::tuple<std::size_t, std::uint64_t, std::vector<std::optional<conda::Version>>,
                           std::size_t>;
    std::vector<Key> keys;
    keys.reserve(reaches.size());
    const auto shared = shared_names(package, reaches);
    for (const auto& [position, reach] : reaches) {
        const std::uint64_t number = package.candidates[position].record()->build_number;
        keys.emplace_back(~reach.features, number, newest_versions(reach, shared.at(number)),
                          ~position);
    }
    std::sort(keys.begin(), keys.end());
    for (std::size_t& place : package.ranking) {
        if (reaches.contains(place)) {
            place = ~std::get<3>(keys.back());
            keys.pop_back();
        }
    }
}

} // namespace lockstep::resolver
