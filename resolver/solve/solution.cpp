#include "resolver/solve/solution.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "resolver/solve/sdist_fall_back.hpp"
#include "resolver/solve/shortfalls.hpp"
#include "resolver/solve/stand_ins.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::resolver {
namespace {

void add_requirements(LockedPackage& locked, const Pick& pick) {
    if (pick.candidate->is_distribution() && pick.candidate->metadata != nullptr) {
        locked.requires_python =
            Spelt<pypi::SpecifierSet>(pick.candidate->metadata->requires_python.str());
    }
    append_all(locked.extras, pick.extras);
    locked.extras = sort_unique(std::move(locked.extras));
    std::vector<std::string> texts = texts_of(locked.requirements);
    for (const Edge* edge : pick.edges) {
        if (edge->written != nullptr) {
            pypi::Requirement requirement = *edge->written;
            requirement.url = without_credentials(requirement.url);
            texts.push_back(requirement.str());
        }
    }
    locked.requirements = spelt_as<pypi::Requirement>(sort_unique(std::move(texts)));
}

/// A wheel with its hash from the previous lock, if that has this very file.
std::optional<LockedFile> kept_wheel(const Candidate& candidate) {
    const LockedPackage* locked = candidate.package->preference;
    const Wheel& wheel = *candidate.wheel();
    const bool same = locked != nullptr && locked->file() != nullptr &&
                      locked->file()->name == wheel.listed.file->filename &&
                      locked->source == SourceName(wheel.source) &&
                      locked->url.value_or("") == without_credentials(wheel.url);
    return kept_file(*wheel.listed.file, same ? locked->file() : nullptr);
}

std::string fall_back_reason(const Candidate& stand_in) {
    const auto is_same = [&](const auto& other) {
        return other.version.without_local() == stand_in.version;
    };
    bool is_listed = false;
    for (const Candidate& other : stand_in.package->candidates) {
        if (other.is_wheel() && is_same(other)) {
            const LockedPackage* locked = stand_in.twin()->preference;
            return locked != nullptr && locked->version.str() == stand_in.version.str()
                       ? "it was locked that way"
                       : "its wheel does not go with the other packages";
        }
        is_listed = is_listed || (other.is_source() && is_same(other));
    }
    return is_listed || std::ranges::any_of(stand_in.package->rejections(), is_same)
               ? "no wheel of that version fits the target"
               : "no index has that version";
}

LockedConda locked_build(const CondaBuild& build, const std::set<std::string>& extras) {
    const conda::Record& record = *build.record;
    LockedConda locked{.file = LockedFile{record.filename, record.sha256, record.size.value_or(0),
                                          record.upload_time()},
                       .subdir = record.subdir,
                       .build = record.build,
                       .build_number = record.build_number,
                       .depends = spelt_as<conda::MatchSpec>(sort_unique(record.depends)),
                       .constrains = spelt_as<conda::MatchSpec>(sort_unique(record.constrains)),
                       .flags = sort_unique(record.flags),
                       .track_features = sort_unique(record.track_features),
                       .noarch = record.noarch,
                       .python_site_packages_path = record.python_site_packages_path};
    for (const auto& [extra, specs] : record.extra_depends) {
        locked.extra_depends[extra] = spelt_as<conda::MatchSpec>(sort_unique(specs));
        if (extras.contains(extra)) {
            locked.extras.push_back(extra);
        }
    }
    if (!build.projects.empty()) {
        locked.provides = PackageName::of_project(build.projects.front());
        locked.also_provides.assign(build.projects.begin() + 1, build.projects.end());
    }
    return locked;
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
            if (candidate.build() != nullptr && pick.package->name == "python") {
                target.python = project_version(candidate.record()->version);
            }
            if (candidate.is_wheel() && rules_.request().identify_files && !kept_wheel(candidate)) {
                const ListedFile& listed = candidate.wheel()->listed;
                listed.index->prefetch_identity(*listed.file);
            }
        }
        for (const Pick& pick : picks_) {
            if (pick.candidate->is_wheel()) {
                target.packages.push_back(wheel_entry(pick));
            } else if (pick.candidate->is_source()) {
                target.packages.push_back(source_entry(pick));
            } else if (pick.candidate->build() != nullptr && !pick.package->is_virtual) {
                target.packages.push_back(conda_entry(*pick.candidate, pick.extras));
            }
            if (!is_told_already(*pick.package, rules_)) {
                tell_of(pick);
            }
            warn_of_skipped_wheels(pick);
        }
        std::sort(target.packages.begin(), target.packages.end(), [](const auto& a, const auto& b) {
            return a.name != b.name ? a.name < b.name : a.kind() < b.kind();
        });
        warn_of_mixed_versions();
        record_markers();
        return std::move(solution_);
    }

private:
    LockedPackage wheel_entry(const Pick& pick) {
        const Candidate& candidate = *pick.candidate;
        const Wheel& wheel = *candidate.wheel();
        const auto [index, listed] = wheel.listed;
        const auto kept = kept_wheel(candidate);
        LockedFile file = kept.value_or(locked_file(*listed));
        if (!kept && rules_.request().identify_files) {
            file = with_identity(std::move(file), index->identity(*listed));
        }
        LockedPackage locked{.name = PackageName::of_project(pick.package->name),
                             .version = candidate.version,
                             .source = SourceName(wheel.source),

                             .details = LockedWheel{std::move(file)}};
        if (!wheel.url.empty()) {
            locked.url = without_credentials(wheel.url);
        }
        add_requirements(locked, pick);
        return locked;
    }

    LockedPackage source_entry(const Pick& pick) {
        const SourcePackage& source = *pick.candidate->source();
        LockedPackage locked = source.location(pick.package->name).entry(*source.release);
        add_requirements(locked, pick);
        const SourceChoice& choice =
            solution_.sources.emplace_back(describe_source_choice(pick, graph_));
        if (!choice.reason.empty() && !is_told_already(*pick.package, rules_)) {
            solution_.tell(fmt::format("{} {} will be built from source, because {}", locked.name,
                                       locked.version, choice.reason),
                           choice.way_out);
        }
        return locked;
    }

    LockedPackage conda_entry(const Candidate& candidate, const std::set<std::string>& extras) {
        const conda::Record& record = *candidate.record();
        const std::string& channel = candidate.package->sources[0];
        LockedPackage locked{.name = PackageName::of_conda(record.name),
                             .version = record.version,
                             .source = SourceName(channel),
                             .details = locked_build(*candidate.build(), extras)};
        LockedFile& file = *locked.file();
        if (rules_.request().identify_files) {
            file =
                with_identity(std::move(file), rules_.sources().channel(channel).identity(record));
        }
        for (const Pick& pick : picks_) {
            if (pick.candidate->twin() == candidate.package) {
                locked.conda()->stands_in = true;
                add_requirements(locked, pick);
            }
        }
        return locked;
    }

    void tell_of(const Pick& pick) {
        const Candidate& candidate = *pick.candidate;
        const std::string release =
            fmt::format("{} {}", pick.package->name, candidate.version_text());
        const auto* file =
            candidate.is_distribution() ? candidate.distribution()->listed.file : nullptr;
        if (file != nullptr && file->yanked) {
            const std::string& reason = *file->yanked;
            solution_.warn(fmt::format("{} was yanked by its publisher{}{}", release,
                                       reason.empty() ? "" : ": ", reason),
                           "it is locked because it is pinned; another version is safer");
        }
        if (is_fall_back(pick, picks_) &&
            !rules_.request().conda_only.contains(pick.package->name) &&
            !is_needed_by_conda(candidate, picks_)) {
            solution_.tell(fmt::format("{} comes from `{}`, because {}", release,
                                       without_credentials(candidate.twin()->sources[0]),
                                       fall_back_reason(candidate)));
        }
        report_shortfalls(pick, graph_, solution_);
        if (candidate.record() != nullptr) {
            warn_of_conda_extras(*candidate.record(), release);
        }
    }

    /// By CEP 44 an extra that a build lacks adds nothing, but in the manifest it is likely a slip.
    void warn_of_conda_extras(const conda::Record& record, const std::string& release) {
        const auto known = transformed(record.extra_depends, [](auto& each) { return each.first; });
        for (const conda::MatchSpec& request : rules_.spec().requests.conda) {
            for (const std::string& extra : request.extras) {
                if (request.name == record.name && !contains(known, extra)) {
                    solution_.warn(fmt::format("conda's {} has no extra `{}`", release, extra),
                                   known.empty() ? "" : "its extras are " + list_in_words(known));
                }
            }
        }
    }

    void warn_of_skipped_wheels(const Pick& pick) {
        for (auto place = pick.package->ranking.begin(); *place != pick.candidate->position;
             ++place) {
            if (const Candidate& better = pick.package->candidates[*place];
                better.is_wheel() && !better.defect.empty()) {
                solution_.warn(fmt::format("skipped `{}`: {}",
                                           better.wheel()->listed.file->filename, better.defect));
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
                solution_.warn(
                    fmt::format("conda's {} {} and {} {} are both the project `{}`", first.name,
                                first.version, package.name, package.version, *package.project()),
                    "ask for one version of both, or correct `[conda-names]` if they are not");
            }
        }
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
                    if (named.empty() ? extra.empty() : contains(named, extra)) {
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

Solution write_solution(const Picks& picks, const Graph& graph) {
    return Writer(picks, graph).write();
}

bool is_told_already(const Package& package, const Rules& rules) {
    const auto& build = rules.request().build;
    return build && build->fixed.contains(package.name);
}

} // namespace lockstep::resolver
