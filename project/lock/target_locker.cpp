#include "project/lock/target_locker.hpp"

#include "base/interrupt.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "install/build/backend.hpp"
#include "install/build/source_tree.hpp"
#include "lockfiles/lock/graph.hpp"
#include "project/lock/backend_runner.hpp"
#include "project/lock/build_needs.hpp"
#include "project/lock/cut_off.hpp"
#include "project/lock/folder_metadata.hpp"
#include "project/lock/source_catalog.hpp"
#include "resolver/lagging_shards.hpp"
#include "resolver/resolve.hpp"
#include "resolver/torch/resolve_target.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <memory>
#include <utility>

namespace lockstep {
namespace {

/// How often a package's metadata may move the packages that it was computed with.
constexpr int most_metadata_rounds = 5;

/// The solve of a target or of a build environment.
struct Layer {
    ResolveRequest request;
    LearntSources reader;
    std::vector<LockedPackage> fixed{}; ///< taken from the target, environments included
    Solution solution{};
    std::map<std::string, int> rounds{};
    /// A package, and the projects that the next solve is to bring in for its backend.
    std::optional<std::pair<LockedPackage, std::vector<std::string>>> supposed{};
    bool is_overtaken = false; ///< whether newly learnt metadata calls for another solve
};

using Diagnostics = std::vector<Diagnostic>;

struct SolvedEnvironment {
    std::vector<LockedPackage> packages;
    Diagnostics diagnostics{};
    std::optional<LockedPackage> kept{};        ///< the previous lock's entry, if it is that one's
    std::optional<pypi::Metadata> metadata{};   ///< what the backend says in it, once it was asked
    std::vector<pypi::Requirement> asked_for{}; ///< by the backend, besides the declared ones
    std::string metadata_from{};                ///< as in SourceBuild
};

bool has_dynamic_metadata(const LockedPackage& package) {
    return package.source_build()->metadata_origin == MetadataOrigin::backend;
}

LockedPackage& distribution_in(LockedTarget& target, const std::string& name) {
    return *std::ranges::find_if(target.packages, [&](const auto& package) {
        return package.name == name && !package.is_conda();
    });
}

std::string heading_of_build(const TargetSpec& spec, const std::string& project) {
    return spec.manifest.heading("build." + project);
}

Error not_in_target(const LockedPackage& package, const std::vector<std::string>& names,
                    const TargetSpec& spec) {
    return {ErrorCode::invalid_input,
            fmt::format("`{} locked` names `{}`, which target `{}` does not hold",
                        heading_of_build(spec, package.name), join(names, "` and `"), spec.name),
            {},
            fmt::format("add it with `lockstep add {}`, or, if only the build needs it, "
                        "move it from `locked` to `pypi` or `conda`",
                        join(names, " "))};
}

/// A failure to lock a source package, with why it was chosen and how to do without it.
Error source_failure(const Error& error, const LockedPackage& package, const Solution& solution) {
    const SourceChoice& choice =
        *std::ranges::find(solution.sources, package.name.str(), &SourceChoice::name);
    std::vector<std::string> hints{choice.way_out, error.hint()};
    std::erase(hints, "");
    const std::string why =
        choice.reason.empty() ? "" : ", which is built from source because " + choice.reason;
    return error.within(fmt::format("cannot lock {}{}", source_title(package), why))
        .with_hint(join(hints, "\n"));
}

/// Throws Error if the package is among those that wait for its build, outermost first.
void check_no_cycle(const std::vector<const LockedPackage*>& waiting, const LockedPackage& package,
                    const TargetSpec& spec) {
    std::vector<std::string> circle;
    for (const LockedPackage* other : waiting) {
        if (!circle.empty() || SourceLocation::of(*other) == SourceLocation::of(package)) {
            circle.push_back(other->name);
        }
    }
    if (!circle.empty()) {
        throw Error(ErrorCode::no_solution,
                    fmt::format("it is needed for its own build: {} needs {}",
                                join(circle, " needs "), package.name),
                    {},
                    fmt::format("give one of them a wheel, in `find-links` or under `{} pypi`",
                                heading_of_build(spec, circle.back())));
    }
}

/// A step gives nothing, or false, when the solution that it works on is out of date. Its callers
/// then give up in turn, up to the solve of the layer that is marked as overtaken.
class TargetLocker {
public:
    TargetLocker(const ResolveRequest& request, const PackageSupply& supply,
                 const std::string& python, FindStandIn find_stand_in = {})
        : supply_(supply), spec_(request.spec), catalog_(spec_, supply_), runner_(supply_, python),
          root_{request, LearntSources(catalog_)}, python_(python),
          find_stand_in_(std::move(find_stand_in)) {}

    Resolution lock() { return solve(root_).value_or(Resolution()); }

    std::string find_name(const std::string& tentative) {
        tentative_name_ = tentative;
        solve(root_);
        return tentative_name_;
    }

private:
    const LockedTarget& target() const { return root_.solution.target; }

    std::optional<Resolution> solve(Layer& layer) {
        layer.request.source_reader = &layer.reader;
        const bool has_torch = installer_of(layer.fixed, "torch") != nullptr;
        do {
            Resolution resolution =
                solve_past_lagging_shards(layer.request, supply_.sources, [&](Sources& sources) {
                    return (has_torch ? resolve : resolve_target)(layer.request, sources,
                                                                  supply_.reporter);
                });
            check_supposition(layer, resolution);
            if (std::holds_alternative<Conflict>(resolution)) {
                return resolution;
            }
            layer.solution = std::get<Solution>(std::move(resolution));
            if (complete_all(layer)) {
                return std::move(layer.solution);
            }
        } while (std::exchange(layer.is_overtaken, false));
        return std::nullopt;
    }

    /// Metadata comes first, since it may yet take other source packages out of the solution.
    bool complete_all(Layer& layer) {
        for (const bool needs_backend : {true, false}) {
            for (const SourceChoice& choice : layer.solution.sources) {
                LockedPackage& package = distribution_in(layer.solution.target, choice.name);
                if (has_dynamic_metadata(package) == needs_backend &&
                    !complete(layer, package, layer.solution.diagnostics)) {
                    return false;
                }
            }
        }
        return true;
    }

    /// Gives the package its build environment, and checks its metadata against that.
    bool complete(Layer& layer, LockedPackage& package, Diagnostics& diagnostics) {
        if (const LockedPackage* given = find_same_file(layer.fixed, package)) {
            package.source_build()->packages = given->build_packages();
            package.source_build()->metadata_from = given->source_build()->metadata_from;
            return !has_dynamic_metadata(package) ||
                   confirm_metadata(layer, package, recorded_metadata(*given));
        }
        try {
            check_no_cycle(building_, package, spec_);
            building_.push_back(&package);
            const bool is_complete = give_environment(layer, package, diagnostics);
            building_.pop_back();
            return is_complete;
        } catch (const WrongProject&) {
            throw;
        } catch (const Error& error) {
            check_interrupt();
            throw source_failure(error, package, layer.solution);
        }
    }

    bool give_environment(Layer& layer, LockedPackage& package, Diagnostics& diagnostics) {
        SolvedEnvironment* environment = environment_of(layer, package);
        if (environment == nullptr) {
            return false;
        }
        package.source_build()->packages = environment->packages;
        std::ranges::copy(environment->diagnostics, std::back_inserter(diagnostics));
        if (!has_dynamic_metadata(package)) {
            return true;
        }
        auto metadata = metadata_in(*environment, package);
        package.source_build()->metadata_from = environment->metadata_from;
        if (metadata && package.folder() != nullptr) {
            // Of the project itself, the backend may be needed for the version alone.
            if (auto own = metadata_of_own_project(package, source_folder(package, supply_),
                                                   metadata->version)) {
                metadata = std::move(own);
                package.source_build()->metadata_from.clear();
            }
        }
        return metadata && confirm_metadata(layer, package, *metadata);
    }

    /// Whether the layer was solved with this metadata. If not, it will be solved again with it.
    bool confirm_metadata(Layer& layer, const LockedPackage& package,
                          const pypi::Metadata& metadata) const {
        if (!layer.reader.learn(package, metadata)) {
            return true;
        }
        if (++layer.rounds[source_key(package)] > most_metadata_rounds) {
            throw Error(ErrorCode::no_solution,
                        "its requirements keep changing the packages that it is built with", {},
                        fmt::format("ask for exact versions of those in `{} locked`",
                                    heading_of_build(spec_, package.name)));
        }
        layer.is_overtaken = true;
        return false;
    }

    /// Gives nothing if it corrects the tentative name, which ends all work.
    std::optional<pypi::Metadata> metadata_in(SolvedEnvironment& environment,
                                              const LockedPackage& package) {
        if (environment.metadata) {
            return environment.metadata;
        }
        if (const auto& kept = environment.kept;
            kept && has_dynamic_metadata(*kept) &&
            std::ranges::includes(kept->extras, package.extras)) {
            environment.metadata_from = kept->source_build()->metadata_from;
            return recorded_metadata(*kept);
        }
        if (const SolvedEnvironment* borrowed = borrowed_answers(package)) {
            environment.metadata_from = stand_in_->spec_.name;
            return environment.metadata = borrowed->metadata;
        }
        environment.metadata_from.clear();
        runner_.check_can_read(target(), package);
        pypi::Metadata metadata = runner_.metadata(target(), package);
        if (package.name == tentative_name_ && package.name != metadata.name) {
            tentative_name_ = metadata.name;
            return std::nullopt;
        }
        check_identity(package, metadata.name, metadata.version);
        return environment.metadata = std::move(metadata);
    }

    /// What the package's backend says for the stand-in. Null if this machine can run the target
    /// itself, or has no stand-in for it.
    const SolvedEnvironment* borrowed_answers(const LockedPackage& package) {
        if (!stand_in_) {
            const auto found =
                find_stand_in_ && !supply_.no_build ? find_stand_in_(spec_) : std::nullopt;
            if (!found) {
                return nullptr;
            }
            stand_in_ = std::make_unique<TargetLocker>(found->request, found->supply, python_);
        }
        source_folder(package, supply_); // The stand-in may lack the source that has it.
        try {
            return &stand_in_->answers_of(package);
        } catch (const WrongProject&) {
            throw;
        } catch (const Error& error) {
            throw error.within(fmt::format("this machine cannot run target `{}`, so its metadata "
                                           "has to come from target `{}`",
                                           spec_.name, stand_in_->spec_.name));
        }
    }

    /// As a stand-in: asks another target's package, which this one need not hold, with the tools
    /// and the `locked` packages of this one.
    const SolvedEnvironment& answers_of(LockedPackage package) {
        if (!is_solved_) {
            Resolution resolution = lock();
            if (const auto* conflict = std::get_if<Conflict>(&resolution)) {
                throw Error(ErrorCode::no_solution, "no set of packages fits that target",
                            conflict->sentences(), conflict->hint);
            }
            root_.solution = std::get<Solution>(std::move(resolution));
            is_solved_ = true;
        }
        const LockedPackage* own = find_same_file(target().packages, package);
        building_ = {&package};
        SolvedEnvironment* environment = new_environment(
            package, own != nullptr ? own->build_packages() : std::vector<LockedPackage>());
        building_.clear();
        if (environment == nullptr) {
            throw Error(ErrorCode::no_solution, "the packages that it is built with do not settle",
                        {},
                        fmt::format("ask for exact versions of those in `{} locked`",
                                    heading_of_build(spec_, package.name)));
        }
        package.source_build()->packages = environment->packages;
        metadata_in(*environment, package);
        return *environment;
    }

    /// Sets `fixed` to the target's entries for its Python, and for these names with their
    /// dependencies.
    bool take_from_target(const std::vector<std::string>& names,
                          std::vector<LockedPackage>& fixed) {
        const auto needed = with_dependencies(target(), names);
        fixed.clear();
        for (LockedPackage& package : root_.solution.target.packages) {
            if (contains(needed, &package) || (package.is_conda() && package.name == "python")) {
                if (Diagnostics told_later;
                    package.is_source() && !complete(root_, package, told_later)) {
                    return false;
                }
                fixed.push_back(package);
            }
        }
        return true;
    }

    /// What only the package itself needs is not in the solution until its metadata is known.
    bool has_locked_names(Layer& layer, const LockedPackage& package) {
        std::vector<std::string> missing = spec_.build_of(package.name).locked;
        std::erase_if(missing,
                      [&](const auto& name) { return !find_packages(target(), name).empty(); });
        if (missing.empty()) {
            return true;
        }
        if (&layer == &root_ && has_dynamic_metadata(package) &&
            layer.reader.suppose(package, missing)) {
            layer.supposed = {package, missing};
            layer.is_overtaken = true;
            return false;
        }
        throw not_in_target(package, missing, spec_);
    }

    /// What was only supposed must not be the reason that the solve drops the package.
    void check_supposition(Layer& layer, const Resolution& resolution) const {
        const auto supposed = std::exchange(layer.supposed, std::nullopt);
        const auto* solution = std::get_if<Solution>(&resolution);
        if (supposed && (solution == nullptr ||
                         find_same_file(solution->target.packages, supposed->first) == nullptr)) {
            throw not_in_target(supposed->first, supposed->second, spec_);
        }
    }

    /// The previous lock's entry for the project, unless it is being upgraded.
    const LockedPackage* earlier_entry(const Layer& layer, const LockedPackage& package) const {
        if (layer.request.previous == nullptr || root_.request.upgrades(package.name)) {
            return nullptr;
        }
        return first_where(layer.request.previous->packages, [&](const LockedPackage& entry) {
            return entry.name == package.name && entry.is_source();
        });
    }

    /// Whether the source, the settings and the local folders are those of the earlier entry.
    bool has_same_inputs(const LockedPackage& earlier, const LockedPackage& package) const {
        const LockedTarget* previous = root_.request.previous;
        const auto locate = [&](const std::string& url) { return supply_.sources.locate(url); };
        return previous != nullptr && source_key(earlier) == source_key(package) &&
               !root_.request.unsettled_builds.contains(package.name) &&
               !holds_any(earlier.build_packages(), root_.request.upgrade) &&
               builds_alike(previous->spec, spec_, earlier) &&
               changed_folders(earlier.build_packages(), locate).empty();
    }

    /// The earlier environment and metadata are kept if nothing has changed that they were made
    /// from, so that any machine can lock around a package that only some can run.
    SolvedEnvironment* environment_of(Layer& layer, const LockedPackage& package) {
        if (!has_locked_names(layer, package)) {
            return nullptr;
        }
        const LockedPackage* earlier = earlier_entry(layer, package);
        if (earlier == nullptr) {
            return new_environment(package, {});
        }
        const std::vector<LockedPackage>& tools = earlier->build_packages();
        const bool can_ask_itself =
            !earlier->source_build()->metadata_from.empty() && runner_.obstacle(target()).empty();
        if (can_ask_itself || !has_same_inputs(*earlier, package)) {
            return new_environment(package, tools);
        }
        std::vector<std::string> names = spec_.build_of(package.name).locked;
        if (installer_of(tools, "torch") != nullptr && package.name != "torch") {
            names.emplace_back("torch");
        }
        std::vector<LockedPackage> fixed;
        if (!take_from_target(names, fixed)) {
            return nullptr;
        }
        const auto is_held = [&](const LockedPackage& wanted) {
            const LockedPackage* held = find_same_file(tools, wanted);
            return held != nullptr && held->build_packages() == wanted.build_packages();
        };
        if (!std::ranges::all_of(fixed, is_held)) {
            return new_environment(package, tools);
        }
        const std::string key = "kept " + source_key(*earlier);
        return &environments_.try_emplace(key, SolvedEnvironment{tools, {}, *earlier})
                    .first->second;
    }

    /// `earlier` are the preferences for its solve.
    SolvedEnvironment* new_environment(const LockedPackage& package,
                                       const std::vector<LockedPackage>& earlier) {
        if (has_dynamic_metadata(package) && borrowed_answers(package) == nullptr) {
            runner_.check_can_read(target(), package);
        }
        auto declared = read_build_system(source_folder(package, supply_)).requirements;
        pypi::disarm_variables(declared);
        Diagnostics diagnostics;
        BuildNeeds needs(package, target(), std::move(declared), diagnostics);
        if (!take_from_target(needs.locked, needs.fixed)) {
            return nullptr;
        }
        std::string key = source_key(package);
        for (const LockedPackage& fixed : needs.fixed) {
            key += source_key(fixed);
        }
        if (!environments_.contains(key)) {
            auto environment = with_dynamic_needs(package, needs, earlier);
            if (!environment) {
                return nullptr;
            }
            std::ranges::move(diagnostics, std::back_inserter(environment->diagnostics));
            environments_[key] = std::move(*environment);
        }
        return &environments_[key];
    }

    /// Solves the declared needs, asks the backend in that environment for more, and adds those.
    std::optional<SolvedEnvironment> with_dynamic_needs(LockedPackage package, BuildNeeds& needs,
                                                        const std::vector<LockedPackage>& earlier) {
        auto environment = solve_environment(package, needs, earlier);
        if (!environment) {
            return std::nullopt;
        }
        const BuildSettings& settings = spec_.build_of(package.name);
        SourceBuild& build = *package.source_build();
        const std::string obstacle = build.metadata_origin == MetadataOrigin::manifest
                                         ? spec_.manifest.name + " gives its metadata"
                                         : runner_.obstacle(target());
        build.packages = environment->packages;
        std::vector<pypi::Requirement> more =
            obstacle.empty()
                ? runner_.requirements(target(), package)
                : usual_dynamic_needs(read_build_system(source_folder(package, supply_)).backend,
                                      settings);
        const SolvedEnvironment* borrowed =
            has_dynamic_metadata(package) ? borrowed_answers(package) : nullptr;
        if (borrowed != nullptr) {
            append_all(more, borrowed->asked_for);
        }
        Diagnostics diagnostics;
        needs.add(more, diagnostics);
        if (borrowed != nullptr) {
            diagnostics.push_back(
                {.message =
                     fmt::format("the metadata of {} is what its code says for target `{}`, "
                                 "since this machine cannot run `{}`; its build there checks it",
                                 source_title(package), stand_in_->spec_.name, spec_.name),
                 .severity = Diagnostic::Severity::note});
        } else if (!obstacle.empty()) {
            diagnostics.push_back(
                {.message = fmt::format(
                     "{} was not asked for further build requirements, because {}; "
                     "if its build lacks any, list them in `{} pypi`",
                     source_title(package), obstacle, heading_of_build(spec_, package.name)),
                 .severity = Diagnostic::Severity::note});
        }
        if (!more.empty()) {
            environment = take_from_target(needs.locked, needs.fixed)
                              ? solve_environment(package, needs, earlier)
                              : std::nullopt;
        }
        if (environment) {
            environment->asked_for = std::move(more);
            std::ranges::move(diagnostics, std::back_inserter(environment->diagnostics));
        }
        return environment;
    }

    std::optional<SolvedEnvironment> solve_environment(const LockedPackage& package,
                                                       const BuildNeeds& needs,
                                                       const std::vector<LockedPackage>& earlier) {
        const LockedTarget preferred = needs.start(building_, earlier);
        BuildContext context{.project = package.name};
        for (const LockedPackage& fixed : needs.fixed) {
            context.fixed.insert(fixed.name);
        }
        Layer layer{{.spec = preferred.spec,
                     .previous = &preferred,
                     .upgrade = root_.request.upgrade,
                     .build = std::move(context)},
                    LearntSources(catalog_),
                    needs.fixed};
        // A version that is asked of the target's own package is not asked of the builds' copies.
        for (const VersionRequest& move : root_.request.moves) {
            if (find_packages(target(), move.name).empty()) {
                layer.request.moves.push_back(move);
            } else {
                std::erase(layer.request.upgrade, move.name);
            }
        }
        std::erase_if(layer.request.upgrade,
                      [&](const std::string& name) { return holds_any(needs.fixed, {name}); });
        std::optional<Resolution> resolution = solve(layer);
        if (!resolution) {
            return std::nullopt;
        }
        if (const auto* conflict = std::get_if<Conflict>(&*resolution)) {
            throw needs.failure(*conflict);
        }
        auto& solution = std::get<Solution>(*resolution);
        needs.check_held(solution.target);
        for (Diagnostic& diagnostic : solution.diagnostics) {
            diagnostic.message = fmt::format("to build {}: {}", package.name, diagnostic.message);
        }
        return SolvedEnvironment{std::move(solution.target.packages),
                                 std::move(solution.diagnostics)};
    }

    PackageSupply supply_;
    TargetSpec spec_;
    SourceCatalog catalog_;
    BackendRunner runner_;
    Layer root_;
    std::vector<const LockedPackage*> building_; ///< each waits for the next one's build
    std::map<std::string, SolvedEnvironment> environments_;
    std::string tentative_name_;
    std::string python_;
    FindStandIn find_stand_in_;
    std::unique_ptr<TargetLocker> stand_in_;
    bool is_solved_ = false; ///< for a stand-in, whether `root_` has its solution
};

} // namespace

Resolution lock_target(const ResolveRequest& request, PackageSources& sources,
                       const Session& session, const std::string& python,
                       const FindStandIn& find_stand_in) {
    Resolution resolution =
        TargetLocker(request, session.supply(sources), python, find_stand_in).lock();
    if (const auto* solution = std::get_if<Solution>(&resolution)) {
        if (auto conflict = solution->shortfall ? solution->shortfall
                                                : built_with_other_torch(solution->target)) {
            return std::move(*conflict);
        }
    }
    return resolution;
}

std::string name_from_backend(const std::string& tentative, const ResolveRequest& request,
                              PackageSources& sources, const Session& session) {
    ResolveRequest dated = request;
    dated.spec = with_cut_off(request.spec, nullptr);
    return TargetLocker(dated, session.supply(sources), "").find_name(tentative);
}

} // namespace lockstep
