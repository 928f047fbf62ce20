#include "resolver/candidates/graph.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "lockfiles/spec/site.hpp"
#include "packages/conda/condition.hpp"
#include "resolver/candidates/conda_candidates.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::resolver {
namespace {

template <typename Test>
Positions positions_where(const Package& package, const Test& test) {
    Positions found;
    for (const Candidate& candidate : package.candidates) {
        if (test(candidate)) {
            found.push_back(candidate.position);
        }
    }
    return found;
}

/// Whether the target has the conda package, if at all, without any channel.
bool is_given(const std::string& name, const Rules& rules) {
    return name.starts_with("__") || find_provided(rules.spec(), name) != nullptr;
}

/// The system's Python, which locking reads as the first release that the manifest allows.
conda::Record system_python(std::string version) {
    const bool free_threaded = version.ends_with('t');
    version.resize(version.size() - (free_threaded ? 1 : 0));
    version += std::count(version.begin(), version.end(), '.') == 1 ? ".0" : "";
    return {.name = "python",
            .version = conda::Version::parse(version),
            .build = free_threaded ? "cp3t" : "cp3"};
}

/// Starts on the metadata of the wheel that the first dependency on a project will most likely get.
void prefetch_likeliest(const Dependency& dependency) {
    const Candidate* best = dependency.best();
    if (best != nullptr && best->is_wheel() && best->is_cheap_to_load()) {
        const ListedFile& wheel = best->wheel()->listed;
        wheel.index->prefetch_metadata(*wheel.file);
    }
}

void read_wheel(Candidate& candidate, const ListedFile& wheel, const Rules& rules) {
    try {
        const pypi::Metadata& metadata = rules.metadata_of(*wheel.index, *wheel.file);
        // The local part may differ: vendors add it to the file name after the build.
        if (metadata.name != candidate.package->name ||
            metadata.version.without_local() != candidate.version.without_local()) {
            throw Error(
                ErrorCode::invalid_source,
                fmt::format("its metadata says `{} {}`", metadata.name, metadata.version.str()));
        }
        candidate.metadata = &metadata;
    } catch (const Error& error) {
        if (error.code() != ErrorCode::invalid_source) {
            candidate.failure = std::current_exception();
        } else if (candidate.is_wheel()) {
            candidate.defect = error.causes().empty()
                                   ? error.what()
                                   : fmt::format("{}: {}", error.what(), error.root_cause());
        }
    }
}

/// Unlike a faulty wheel, a faulty sdist is never passed over for an older release.
void read_sdist(Candidate& candidate, const Rules& rules) {
    try {
        read_source(candidate, *candidate.package, rules);
    } catch (const Error&) {
        candidate.failure = std::current_exception();
    }
}

/// Hands each of a build's specs to `read`. One that is invalid makes the build faulty.
template <typename Read>
void read_specs(Candidate& build, const std::vector<std::string>& texts, const Read& read) {
    for (const std::string& text : texts) {
        try {
            read(text);
        } catch (const Error& error) {
            if (error.code() != ErrorCode::invalid_input) {
                throw;
            }
            build.defect = fmt::format("its dependency `{}` is invalid", text);
        }
    }
}

} // namespace

Graph::Graph(Rules rules, Origins origins)
    : rules_(std::move(rules)), origins_(std::move(origins)),
      virtual_records_(given_records(rules_.spec())) {
    if (!rules_.uses_conda()) {
        virtual_records_ = {system_python(rules_.spec().python)};
    }
    mark_loaded(root_);
}

Package& Graph::conda_package(const std::string& name) {
    const auto [entry, added] = conda_packages_.try_emplace(name);
    Package& package = entry->second;
    if (added) {
        package.name = name;
        package.preference = rules_.preference(Ecosystem::conda, name);
        if (is_given(name, rules_) || !rules_.uses_conda()) {
            list_virtual(package, virtual_records_);
        } else {
            // A channel answers for every name or for none, so its failure is the solve's.
            list_conda_builds(package, rules_);
            heed_wishes(package);
        }
    }
    return package;
}

Package& Graph::project(const std::string& name) {
    const auto [entry, added] = projects_.try_emplace(name);
    Package& package = entry->second;
    if (!added) {
        return package;
    }
    package.ecosystem = Ecosystem::pypi;
    package.name = name;
    package.preference = rules_.preference(Ecosystem::pypi, name);
    if (rules_.uses_conda()) {
        for (const std::string& conda_name : rules_.names().conda_names_of(name)) {
            Package& twin = conda_package(conda_name);
            const auto installs = [&](const Candidate& build) { return build.is_build_of(name); };
            if (std::ranges::any_of(twin.candidates, installs)) {
                package.conda_twins.push_back(&twin);
            }
        }
    }
    try {
        list_project(package, rules_, *scope_, origins_[name]);
        heed_wishes(package);
    } catch (const Error&) {
        package.candidates.clear();
        package.ranking.clear();
        package.failure = std::current_exception();
    }
    return package;
}

void Graph::heed_wishes(Package& package) const {
    if (const WishList* wishes = rules_.wishes()) {
        wishes->apply(package);
    }
}

const Dependency& Graph::conda_dependency(const std::string& text, bool is_constraint) {
    std::string key = (is_constraint ? "k" : "c") + text;
    if (const auto known = dependencies_.find(key); known != dependencies_.end()) {
        return known->second;
    }
    conda::MatchSpec spec = conda::MatchSpec::parse(text);
    Package& package = conda_package(spec.name);
    Positions matches = positions_where(
        package, [&](const Candidate& build) { return spec.matches(*build.record()); });
    Dependency dependency{&package, text, std::move(matches), is_constraint, std::move(spec)};
    heed_named_channel(dependency, rules_);
    return dependencies_[std::move(key)] = std::move(dependency);
}

/// Adds an edge for each alternative of the spec's condition that can hold on the target.
void Graph::add_conda_edges(Candidate& candidate, const std::string& text, bool is_constraint,
                            const std::string& extra) {
    const std::string when =
        conda::may_be_conditional(text) ? conda::MatchSpec::parse(text).when : "";
    if (when.empty()) {
        candidate.edges.push_back({&conda_dependency(text, is_constraint), extra});
        return;
    }
    for (const auto& specs : conda::Condition::parse(when).alternatives) {
        Edge edge{.extra = extra};
        const auto can_be_met = [&](const conda::MatchSpec& spec) {
            const Dependency& test = conda_dependency(spec.str(), true);
            if (!test.package->is_virtual) {
                edge.when.push_back(&test);
            }
            return !test.matches.empty();
        };
        if (std::ranges::all_of(specs, can_be_met)) {
            edge.dependency = &conda_dependency(text, is_constraint);
            candidate.edges.push_back(std::move(edge));
        }
    }
}

const Dependency& Graph::wheel_dependency(const pypi::Requirement& requirement) {
    const std::string text = requirement.str_without_marker();
    const auto [entry, added] = dependencies_.try_emplace("w" + text);
    Dependency& dependency = entry->second;
    if (!added) {
        return dependency;
    }
    const bool is_first = !projects_.contains(requirement.name);
    Package& package = project(requirement.name);
    dependency = {.package = &package,
                  .text = text,
                  .matches = positions_meeting(package, requirement),
                  .requirement = requirement};
    if (!requirement.url.empty() && dependency.matches.empty() &&
        !origins_[package.name].urls.contains(requirement.url)) {
        new_urls_.emplace(package.name, requirement.url);
    }
    if (is_first) {
        prefetch_likeliest(dependency);
    }
    return dependency;
}

const Dependency& Graph::python_dependency(const std::string& text, Positions matches) {
    return dependencies_.try_emplace("p" + text, Dependency{&python(), text, std::move(matches)})
        .first->second;
}

Positions Graph::allowed_pythons() {
    std::vector<conda::MatchSpec> specs = rules_.spec().requests.conda;
    if (const auto spec = rules_.python_spec()) {
        specs.push_back(*spec);
    }
    return positions_where(python(), [&](const Candidate& build) {
        return std::ranges::all_of(specs, [&](const conda::MatchSpec& spec) {
            return spec.name != "python" || !spec.when.empty() || spec.matches(*build.record());
        });
    });
}

void Graph::choose_abi(const PythonAbi& abi) {
    Positions positions = allowed_pythons();
    std::erase_if(positions,
                  [&](std::size_t at) { return abi_of(*python().candidates[at].record()) != abi; });
    scope_ =
        std::make_unique<PythonScope>(rules_.spec().facts, abi, python(), std::move(positions));
    rules_.assume_python(scope_->newest());
}

void Graph::add_requests() {
    const TargetSpec& spec = rules_.spec();
    for (const conda::Record& record : virtual_records_) {
        root_.edges.push_back({&conda_dependency(record.name, false)});
    }
    if (scope_) {
        const std::string version =
            scope_->abi().version.str() + (scope_->abi().free_threaded ? "t" : "");
        const bool narrowed = scope_->positions() != allowed_pythons() || spec.python.empty();
        root_.edges.push_back({&python_dependency("python " + (narrowed ? version : spec.python),
                                                  scope_->positions())});
    } else if (const auto python = rules_.python_spec()) {
        root_.edges.push_back({&conda_dependency(python->str(), false)});
    } else if (!spec.requests.pypi.empty()) {
        root_.edges.push_back({&conda_dependency("python", false)});
    }
    for (const conda::MatchSpec& request : spec.requests.conda) {
        add_conda_edges(root_, request.str(), false);
    }
    if (scope_) {
        std::vector<Need> needs;
        collect(root_, spec.requests.pypi, "", needs);
        connect(std::move(needs));
    }
    sort_requests();
}

/// Conda before wheels. In each, what is being upgraded, then what has a preference, then what is
/// new.
void Graph::sort_requests() {
    const auto key = [this](const Edge& edge) {
        const Package& package = *edge.dependency->package;
        const bool conda = package.ecosystem == Ecosystem::conda;
        const bool leads =
            conda ? package.name == "python" && (scope_ || !rules_.spec().python.empty())
                  : rules_.request().conda_only.contains(package.name);
        return std::tuple(!conda, !leads, !rules_.request().upgrades(package.name),
                          package.preference == nullptr, std::string_view(package.name));
    };
    std::ranges::stable_sort(root_.edges, {}, key);
}

void Graph::prefetch_conda(const std::string& name) {
    if (is_given(name, rules_) || conda_packages_.contains(name) ||
        !prefetched_.insert(name).second) {
        return;
    }
    // A later channel is asked only if the earlier ones lack the name.
    if (const auto channels = rules_.channels_for(name); !channels.empty()) {
        for (const std::string& subdir : rules_.subdirs()) {
            rules_.sources().channel(channels.front()).prefetch_records(subdir, name);
        }
    }
}

void Graph::prefetch_needs_of_builds(const Candidate& candidate) {
    for (const std::size_t position : variants_of(candidate)) {
        const conda::Record& record = *candidate.package->candidates[position].record();
        for (const auto* texts : {&record.depends, &record.constrains}) {
            for (const std::string& text : *texts) {
                prefetch_conda(conda::leading_name(text));
            }
        }
    }
}

void Graph::mark_loaded(Candidate& candidate) {
    candidate.loaded = true;
    loaded_.push_back(&candidate);
}

void Graph::load_builds(Candidate& candidate) {
    const Positions variants = variants_of(candidate);
    for (const std::size_t position : variants) {
        Candidate& build = candidate.package->candidates[position];
        mark_loaded(build);
        const conda::Record& record = *build.record();
        read_specs(build, record.depends,
                   [&](const std::string& text) { add_conda_edges(build, text, false); });
        read_specs(build, record.constrains,
                   [&](const std::string& text) { add_conda_edges(build, text, true); });
        // A defect must not depend on which extras happen to have been loaded.
        for (const auto& group : record.extra_depends) {
            read_specs(build, group.second, conda::MatchSpec::parse);
        }
    }
    rank_variants(*candidate.package, variants, rules());
}

/// An extra that the build lacks adds nothing (CEP 44).
void Graph::load_conda_extra(Candidate& build, const std::string& extra) {
    if (const auto* group = find_in(build.record()->extra_depends, extra)) {
        for (const std::string& text : *group) {
            prefetch_conda(conda::leading_name(text));
        }
        read_specs(build, *group,
                   [&](const std::string& text) { add_conda_edges(build, text, false, extra); });
    }
}

/// A stand-in needs its twin at its own version.
void Graph::load_stand_in(Candidate& candidate) {
    Package& twin = *candidate.twin();
    Positions matches = positions_where(twin, [&](const Candidate& build) {
        return build.is_build_of(candidate.package->name) &&
               project_version(build.record()->version) == candidate.version;
    });
    unshared_.push_back(
        {&twin, fmt::format("{} {}", twin.name, candidate.version.str()), std::move(matches)});
    candidate.edges.push_back({&unshared_.back()});
}

/// Adds those of `requirements` that `extra` brings in; with no extra, those that always apply.
void Graph::collect(Candidate& candidate, const std::vector<pypi::Requirement>& requirements,
                    const std::string& extra, std::vector<Need>& needs) {
    for (const pypi::Requirement& requirement : requirements) {
        Positions failing = scope_->failing(requirement.marker, extra);
        if (failing == scope_->positions() ||
            (extra.empty() ? !candidate.heeds(requirement.name)
                           : failing == scope_->failing(requirement.marker, ""))) {
            continue;
        }
        const auto& overrides = rules_.spec().policy.overrides;
        const bool overridden =
            std::ranges::count(overrides, requirement.name, &pypi::Requirement::name) > 0;
        for (const pypi::Requirement* written :
             overridden ? rules_.about(overrides, requirement.name) : std::vector{&requirement}) {
            if (!projects_.contains(written->name)) {
                prefetch_project(written->name, rules_, scope_.get());
                for (const std::string& twin : rules_.names().conda_names_of(written->name)) {
                    prefetch_conda(twin);
                }
            }
            needs.push_back({&candidate, {nullptr, extra, failing, written}});
        }
    }
}

void Graph::connect(std::vector<Need> needs) {
    for (Need& need : needs) {
        need.edge.dependency = &wheel_dependency(*need.edge.written);
        need.candidate->edges.push_back(std::move(need.edge));
    }
}

void Graph::load(const std::vector<Candidate*>& candidates) {
    const auto unread_wheel = [](const Candidate* candidate) {
        const bool is_read =
            candidate->metadata != nullptr || candidate->failure || !candidate->defect.empty();
        return is_read ? nullptr : candidate->metadata_wheel();
    };
    const Candidate* last_build = nullptr;
    // Three passes, so that all metadata is on its way together, and then all project pages.
    for (const Candidate* candidate : candidates) {
        if (const ListedFile* wheel = unread_wheel(candidate)) {
            wheel->index->prefetch_metadata(*wheel->file);
        } else if (candidate->build() != nullptr && !candidate->loaded &&
                   (last_build == nullptr || !are_variants(*candidate, *last_build))) {
            prefetch_needs_of_builds(*candidate);
            last_build = candidate;
        }
    }
    std::vector<Need> needs;
    for (Candidate* candidate : candidates) {
        if (const ListedFile* wheel = unread_wheel(candidate)) {
            read_wheel(*candidate, *wheel, rules_);
        } else if (candidate->is_source() && candidate->source()->release == nullptr &&
                   !candidate->failure) {
            read_sdist(*candidate, rules_);
        }
        if (!candidate->loaded) {
            load_base(*candidate, needs);
        }
        const auto& extras = candidate->package->extras;
        for (; candidate->loaded_extras < extras.size(); ++candidate->loaded_extras) {
            if (candidate->metadata != nullptr) {
                collect(*candidate, candidate->metadata->requires_dist,
                        extras[candidate->loaded_extras], needs);
            } else if (candidate->record() != nullptr) {
                load_conda_extra(*candidate, extras[candidate->loaded_extras]);
            }
        }
    }
    connect(std::move(needs));
}

/// Adds what a candidate needs whatever its extras.
void Graph::load_base(Candidate& candidate, std::vector<Need>& needs) {
    if (candidate.record() != nullptr) {
        load_builds(candidate);
        return;
    }
    mark_loaded(candidate);
    if (candidate.stand_in() != nullptr) {
        load_stand_in(candidate);
    } else if (candidate.metadata != nullptr) {
        const pypi::SpecifierSet& range = candidate.metadata->requires_python;
        if (Positions allowed = scope_->allowed_by(range); allowed != scope_->positions()) {
            candidate.edges.push_back(
                {&python_dependency("python " + range.str(), std::move(allowed))});
        }
    }
    if (candidate.metadata != nullptr) {
        collect(candidate, candidate.metadata->requires_dist, "", needs);
        if (const auto& ask = rules_.request().unstated_need; ask && candidate.is_wheel()) {
            if (const auto need = ask(candidate.package->name, candidate.version)) {
                collect(candidate, unstated_.emplace_back(1, *need), "", needs);
            }
        }
    }
}

} // namespace lockstep::resolver
