#include "resolver/solve/solution.hpp"

#include "base/text.hpp"
#include "base/url.hpp"
#include "resolver/candidates/source_candidates.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::resolver {
namespace {

const Pick* find_pick(const Picks& picks, const Package* package) {
    const auto found = std::find_if(picks.begin(), picks.end(),
                                    [&](const Pick& pick) { return pick.package == package; });
    return found == picks.end() ? nullptr : &*found;
}

std::vector<std::string> sorted(std::vector<std::string> texts) {
    std::sort(texts.begin(), texts.end());
    texts.erase(std::unique(texts.begin(), texts.end()), texts.end());
    return texts;
}

void add_requirements(LockedPackage& locked, const Pick& pick) {
    locked.extras.assign(pick.extras.begin(), pick.extras.end());
    std::vector<std::string> texts = texts_of(locked.requirements);
    for (const Edge* edge : pick.edges) {
        if (edge->written != nullptr) {
            pypi::Requirement requirement = *edge->written;
            requirement.url = without_credentials(requirement.url);
            texts.push_back(requirement.str());
        }
    }
    locked.requirements = spelt_as<pypi::Requirement>(sorted(std::move(texts)));
}

void identify(LockedFile& file, const FileIdentity& identity) {
    file.sha256 = identity.sha256;
    file.size = identity.size;
}

class Writer {
public:
    Writer(const Picks& picks, const Graph& graph)
        : picks_(picks), graph_(graph), rules_(graph.rules()) {}

    Solution write() {
        LockedTarget& target = solution_.target;
        target.spec = rules_.spec();
        for (const Pick& pick : picks_) {
            const Candidate& candidate = *pick.candidate;
            if (candidate.record != nullptr && candidate.record->name == "python") {
                target.python = project_version(candidate.record->version);
            }
            if (candidate.is_wheel() && rules_.request().identify_files &&
                kept_file(candidate) == nullptr) {
                candidate.index->prefetch_identity(*candidate.file);
            }
        }
        for (const Pick& pick : picks_) {
            if (pick.candidate->is_wheel()) {
                target.packages.push_back(wheel(pick));
            } else if (pick.candidate->is_source()) {
                target.packages.push_back(source(pick));
            } else if (pick.candidate->record != nullptr && !pick.package->is_virtual) {
                target.packages.push_back(build(*pick.candidate));
            }
            add_notices(pick);
        }
        std::sort(target.packages.begin(), target.packages.end(), [](const auto& a, const auto& b) {
            return a.name != b.name ? a.name < b.name : a.kind() < b.kind();
        });
        warn_of_mixed_versions();
        record_markers();
        return std::move(solution_);
    }

private:
    void warn(std::string message, std::string hint) {
        solution_.notices.push_back({true, std::move(message), std::move(hint)});
    }

    /// The previous lock's entry of this very file, whose hash stands unless the index now gives
    /// another.
    const LockedFile* kept_file(const Candidate& candidate) const {
        const LockedPackage* pin = rules_.project_pin(candidate.package->name);
        const LockedFile* kept = pin != nullptr ? pin->file() : nullptr;
        const pypi::IndexFile& file = *candidate.file;
        const bool same = kept != nullptr && kept->name == file.filename &&
                          pin->source == without_credentials(candidate.source) &&
                          pin->url.value_or("") == without_credentials(candidate.url);
        return same && (!file.sha256 || file.sha256 == kept->sha256) ? kept : nullptr;
    }

    void check_unchanged(const LockedPackage& locked, const LockedPackage* pin) {
        const LockedFile* before = pin != nullptr ? pin->file() : nullptr;
        const LockedFile& now = *locked.file();
        if (before != nullptr && before->name == now.name && pin->source == locked.source &&
            before->sha256 != now.sha256 && rules_.request().identify_files) {
            warn(fmt::format("`{}` on `{}` has changed since it was locked: its SHA-256 was {} and "
                             "is now {}",
                             now.name, locked.source, before->hash().hex(), now.hash().hex()),
                 "the new file is locked; commit the lock only if you trust that change");
        }
    }

    LockedPackage wheel(const Pick& pick) {
        const Candidate& candidate = *pick.candidate;
        const pypi::IndexFile& listed = *candidate.file;
        LockedFile file{listed.filename, listed.sha256, listed.size.value_or(0), listed.upload_time,
                        listed.yanked};
        if (const LockedFile* kept = kept_file(candidate)) {
            file.sha256 = kept->sha256;
            file.size = kept->size;
        } else if (rules_.request().identify_files) {
            identify(file, candidate.index->identity(listed));
        }
        LockedPackage locked{
            .name = PackageName::of_project(pick.package->name),
            .version = candidate.version,
            .source = SourceName(candidate.source),
            .requires_python = Spelt<pypi::SpecifierSet>(candidate.metadata->requires_python.str()),
            .details = LockedWheel{std::move(file)}};
        if (!candidate.url.empty()) {
            locked.url = without_credentials(candidate.url);
        }
        add_requirements(locked, pick);
        check_unchanged(locked, rules_.project_pin(locked.name));
        return locked;
    }

    LockedPackage source(const Pick& pick) {
        const Candidate& candidate = *pick.candidate;
        LockedPackage locked = candidate.release->package;
        locked.requirements.clear();
        if (candidate.metadata != nullptr) {
            locked.requires_python =
                Spelt<pypi::SpecifierSet>(candidate.metadata->requires_python.str());
        }
        add_requirements(locked, pick);
        if (locked.kind() == PackageKind::sdist) {
            check_unchanged(locked, rules_.project_pin(locked.name));
        }
        const SourceChoice& choice =
            solution_.sources.emplace_back(describe_source_choice(pick, graph_));
        if (!choice.reason.empty()) {
            solution_.notices.push_back({!choice.way_out.empty(),
                                         fmt::format("{} {} will be built from source, because {}",
                                                     locked.name, locked.version, choice.reason),
                                         choice.way_out});
        }
        return locked;
    }

    LockedPackage build(const Candidate& candidate) {
        const conda::Record& record = *candidate.record;
        const std::string& channel = candidate.package->sources[0];
        LockedPackage locked = locked_build(record, channel, candidate.project);
        LockedFile& file = *locked.file();
        file.sha256 = record.sha256;
        file.size = record.size.value_or(0);
        if (rules_.request().identify_files) {
            identify(file, rules_.sources().channel(channel).identity(record));
        }
        if (!file.upload_time && rules_.cutoff_for(record.channel)) {
            warn(fmt::format("`{}` gives no date for `{}`, so `exclude-newer` does not apply to it",
                             locked.source, file.name),
                 fmt::format(
                     "to accept that, add `exclude-newer-exempt = [\"{}\"]` to lockstep.toml",
                     locked.source));
        }
        for (const Pick& pick : picks_) {
            if (pick.candidate->stand_in == candidate.package) {
                locked.conda()->stands_in = true;
                add_requirements(locked, pick);
            }
        }
        check_unchanged(locked, rules_.conda_pin(locked.name));
        return locked;
    }

    std::string fall_back_reason(const Candidate& stand_in) const {
        const Package& package = *stand_in.package;
        const auto same = [&](const pypi::Version& version) {
            return version.without_local() == stand_in.version;
        };
        if (std::any_of(
                package.candidates.begin(), package.candidates.end(),
                [&](const Candidate& other) { return other.is_wheel() && same(other.version); })) {
            const LockedPackage* pin = rules_.conda_pin(stand_in.stand_in->name);
            return pin != nullptr && pin->version.str() == stand_in.version.str()
                       ? "it was locked that way"
                       : "its wheel does not go with the other packages";
        }
        const bool listed =
            std::any_of(
                package.candidates.begin(), package.candidates.end(),
                [&](const Candidate& other) { return other.is_source() && same(other.version); }) ||
            std::any_of(package.rejections.begin(), package.rejections.end(),
                        [&](const Rejection& rejection) { return same(rejection.version); });
        return listed ? "no wheel of that version fits the target" : "no index has that version";
    }

    void add_notices(const Pick& pick) {
        const Candidate& candidate = *pick.candidate;
        const std::string release =
            fmt::format("{} {}", pick.package->name, candidate.version_text());
        if (candidate.is_distribution() && candidate.file != nullptr && candidate.file->yanked) {
            const std::string& reason = *candidate.file->yanked;
            warn(fmt::format("{} was yanked by its publisher{}{}", release,
                             reason.empty() ? "" : ": ", reason),
                 "it is locked because it is pinned; another version is safer");
        }
        if (is_fall_back(pick, picks_) &&
            !rules_.request().conda_only.contains(pick.package->name) &&
            !needed_by_conda(candidate)) {
            solution_.notices.push_back(
                {false, fmt::format("{} comes from `{}`, because {}", release,
                                    without_credentials(candidate.stand_in->sources[0]),
                                    fall_back_reason(candidate))});
        }
        if (pick.package->ecosystem == Ecosystem::pypi && !candidate.is_source() &&
            is_from_source(pick.package->name, rules_.spec())) {
            warn(fmt::format("{} is not built from source, although `from-source` is set", release),
                 candidate.is_wheel()
                     ? "none of its sdists fits; give the source code's address after an `@`"
                     : "conda's build of it is needed, or none of its sdists fits");
        }
        warn_of_extras(pick, release);
        for (auto place = pick.package->preference.begin(); *place != candidate.position; ++place) {
            if (const Candidate& better = pick.package->candidates[*place];
                better.is_wheel() && !better.defect.empty()) {
                warn(fmt::format("skipped `{}`: {}", better.file->filename, better.defect), "");
            }
        }
    }

    void warn_of_extras(const Pick& pick, const std::string& release) {
        const Candidate& candidate = *pick.candidate;
        for (const std::string& extra : pick.extras) {
            if (candidate.metadata == nullptr) {
                warn(
                    fmt::format(
                        "{} comes from conda and has no wheel that tells what its extra `{}` needs",
                        release, extra),
                    "add those packages to lockstep.toml yourself");
            } else if (const auto& known = candidate.metadata->provides_extra;
                       !std::binary_search(known.begin(), known.end(), extra) &&
                       std::none_of(pick.edges.begin(), pick.edges.end(),
                                    [&](const Edge* edge) { return edge->extra == extra; })) {
                warn(fmt::format("{} has no extra `{}`", release, extra),
                     known.empty() ? "" : "its extras are " + list_in_words(known));
            }
        }
    }

    void warn_of_mixed_versions() {
        std::map<std::string, const LockedPackage*> by_project;
        for (const LockedPackage& package : solution_.target.packages) {
            if (!package.is_conda() || package.project() == nullptr) {
                continue;
            }
            const LockedPackage& first =
                *by_project.try_emplace(*package.project(), &package).first->second;
            if (first.version != package.version) {
                warn(fmt::format("conda's {} {} and {} {} are both the project `{}`", first.name,
                                 first.version, package.name, package.version, *package.project()),
                     "ask for one version of both, or correct `[conda-names]` if they are not");
            }
        }
    }

    /// Whether another conda package brings this stand-in's package along.
    bool needed_by_conda(const Candidate& stand_in) const {
        const auto& demands = find_pick(picks_, stand_in.stand_in)->demands;
        return std::any_of(demands.begin(), demands.end(),
                           [](const Dependency* demand) { return demand->spec.has_value(); });
    }

    /// Keeps the markers whose outcome an installing Python could contradict.
    void record_markers() {
        LockedTarget& target = solution_.target;
        if (!target.python) {
            return;
        }
        const auto environment = marker_environment(target.spec.facts, *target.python);
        std::set<MarkerOutcome> outcomes;
        const auto record = [&](const std::vector<pypi::Requirement>& requirements,
                                std::set<std::string> extras) {
            extras.insert("");
            for (const pypi::Requirement& requirement : requirements) {
                const pypi::Marker& marker = requirement.marker;
                for (const std::string& extra :
                     depends_on_patch_version(marker) ? extras : std::set<std::string>()) {
                    const auto named = marker.extras();
                    if (named.empty() ? extra.empty()
                                      : std::count(named.begin(), named.end(), extra) > 0) {
                        outcomes.insert({marker.str(), extra, marker.evaluate(environment, extra)});
                    }
                }
            }
        };
        for (const auto* list : {&target.spec.requests.pypi, &target.spec.policy.constraints,
                                 &target.spec.policy.overrides}) {
            record(*list, {});
        }
        for (const Pick& pick : picks_) {
            if (pick.candidate->is_distribution() && pick.candidate->metadata != nullptr) {
                record(pick.candidate->metadata->requires_dist, pick.extras);
            }
        }
        target.markers.assign(outcomes.begin(), outcomes.end());
    }

    const Picks& picks_;
    const Graph& graph_;
    const Rules& rules_;
    Solution solution_;
};

} // namespace

LockedPackage locked_build(const conda::Record& record, const std::string& source,
                           const std::string& project) {
    LockedConda build{.file = LockedFile{.name = record.filename},
                      .subdir = record.subdir,
                      .build = record.build,
                      .build_number = record.build_number,
                      .depends = spelt_as<conda::MatchSpec>(sorted(record.depends)),
                      .constrains = spelt_as<conda::MatchSpec>(sorted(record.constrains)),
                      .track_features = sorted(record.track_features),
                      .noarch = record.noarch,
                      .python_site_packages_path = record.python_site_packages_path};
    if (record.timestamp_ms != 0) {
        build.file.upload_time = Timestamp{record.timestamp_ms / 1000};
    }
    if (!project.empty()) {
        build.provides = PackageName::of_project(project);
    }
    return {.name = PackageName::of_conda(record.name),
            .version = record.version,
            .source = SourceName(source),
            .details = std::move(build)};
}

Solution write_solution(const Picks& picks, const Graph& graph) {
    return Writer(picks, graph).write();
}

bool is_fall_back(const Pick& pick, const Picks& picks) {
    return pick.candidate->stand_in != nullptr &&
           !find_pick(picks, pick.candidate->stand_in)->from_conda_requests;
}

} // namespace lockstep::resolver
