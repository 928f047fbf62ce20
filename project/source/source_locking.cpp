#include "project/source/source_locking.hpp"

#include "base/interrupt.hpp"
#include "base/text.hpp"
#include "install/build/backend.hpp"
#include "install/build/source_tree.hpp"
#include "lockfiles/lock/graph.hpp"
#include "project/source/backend_runner.hpp"
#include "project/source/catalog.hpp"
#include "project/source/environment_words.hpp"
#include "project/source/folder_metadata.hpp"
#include "resolver/torch/resolve_target.hpp"

#include <algorithm>
#include <fmt/format.h>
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
};

/// Ends the work on a solution that newly learnt metadata has overtaken.
struct Overtaken : std::exception {
    explicit Overtaken(const Layer& stale) : layer(&stale) {}
    const Layer* layer;
};

struct SolvedEnvironment {
    std::vector<LockedPackage> packages;
    std::vector<Notice> notices{};
    std::optional<LockedPackage> kept{};      ///< the previous lock's entry, if it is that one's
    std::optional<pypi::Metadata> metadata{}; ///< what the backend says in it, once it was asked
};

LockedPackage& distribution_in(LockedTarget& target, const std::string& name) {
    return *std::find_if(target.packages.begin(), target.packages.end(), [&](const auto& package) {
        return package.name == name && !package.is_conda();
    });
}

class TargetLocker {
public:
    TargetLocker(const ResolveRequest& request, PackageSources& sources, const BuildHost& host,
                 Reporter& reporter)
        : supply_(locking_supply(host, sources, reporter)), spec_(request.spec),
          catalog_(spec_, supply_), runner_(host, supply_),
          root_{request, LearntSources(catalog_)} {}

    Resolution lock() { return solve(root_); }

private:
    const LockedTarget& target() const { return root_.solution.target; }

    Resolution solve(Layer& layer) {
        layer.request.source_reader = &layer.reader;
        const bool has_torch = holds_torch(layer.fixed);
        for (;;) {
            Resolution resolution = (has_torch ? resolve : resolve_target)(
                layer.request, supply_.sources, supply_.reporter);
            check_supposition(layer, resolution);
            if (std::holds_alternative<Conflict>(resolution)) {
                return resolution;
            }
            layer.solution = std::get<Solution>(std::move(resolution));
            try {
                complete_all(layer);
                return std::move(layer.solution);
            } catch (const Overtaken& overtaken) {
                if (overtaken.layer != &layer) {
                    throw;
                }
            }
        }
    }

    static bool holds_torch(const std::vector<LockedPackage>& packages) {
        return std::any_of(packages.begin(), packages.end(),
                           [](const LockedPackage& package) { return package.installs("torch"); });
    }

    /// Metadata comes first, since it may yet take other source packages out of the solution.
    void complete_all(Layer& layer) {
        std::vector<Notice> notices;
        for (const bool needs_backend : {true, false}) {
            for (const SourceChoice& choice : layer.solution.sources) {
                LockedPackage& package = distribution_in(layer.solution.target, choice.name);
                if ((package.source_build()->metadata_origin == MetadataOrigin::backend) ==
                    needs_backend) {
                    const auto more = complete(layer, package);
                    notices.insert(notices.end(), more.begin(), more.end());
                }
            }
        }
        layer.solution.notices.insert(layer.solution.notices.end(), notices.begin(), notices.end());
    }

    /// Gives the package its build environment, and checks its metadata against that.
    std::vector<Notice> complete(Layer& layer, LockedPackage& package) {
        if (const LockedPackage* given = find_same_file(layer.fixed, package)) {
            package.source_build()->packages = given->build_packages();
            learn_metadata(layer, package, recorded_metadata(*given));
            return {};
        }
        const std::size_t depth = building_.size();
        try {
            check_no_cycle(building_, package);
            building_.push_back(&package);
            SolvedEnvironment& environment = environment_of(layer, package);
            package.source_build()->packages = environment.packages;
            if (package.source_build()->metadata_origin == MetadataOrigin::backend) {
                learn_metadata(layer, package, metadata_in(environment, package));
            }
            building_.resize(depth);
            return environment.notices;
        } catch (const Overtaken&) {
            building_.resize(depth);
            throw;
        } catch (const WrongProject&) {
            throw;
        } catch (const Error& error) {
            check_interrupt();
            throw source_failure(error, package, layer.solution,
                                 &layer == &root_ ? "" : building_[depth - 1]->name.str());
        }
    }

    static void learn_metadata(Layer& layer, const LockedPackage& package,
                               const pypi::Metadata& metadata) {
        if (package.source_build()->metadata_origin != MetadataOrigin::backend ||
            !layer.reader.learn(package, metadata)) {
            return;
        }
        if (++layer.rounds[source_key(package)] > most_metadata_rounds) {
            throw Error(ErrorCode::no_solution,
                        "its requirements keep changing the packages that it is built with", {},
                        fmt::format("ask for exact versions of those in `[build.{}] locked`",
                                    package.name));
        }
        throw Overtaken(layer);
    }

    pypi::Metadata metadata_in(SolvedEnvironment& environment, const LockedPackage& package) {
        if (const auto& kept = environment.kept;
            !environment.metadata && kept &&
            kept->source_build()->metadata_origin == MetadataOrigin::backend &&
            std::includes(kept->extras.begin(), kept->extras.end(), package.extras.begin(),
                          package.extras.end())) {
            return recorded_metadata(*kept);
        }
        if (!environment.metadata) {
            runner_.check_can_read(target(), package);
            environment.metadata = runner_.metadata(target(), package);
        }
        return *environment.metadata;
    }

    /// The target's entries for its Python, and for these names with their dependencies.
    std::vector<LockedPackage> fixed_packages(const std::vector<std::string>& names) {
        const auto needed = with_dependencies(target(), names);
        std::vector<LockedPackage> fixed;
        for (LockedPackage& package : root_.solution.target.packages) {
            if (std::find(needed.begin(), needed.end(), &package) != needed.end() ||
                (package.is_conda() && package.name == "python")) {
                if (package.is_source()) {
                    complete(root_, package);
                }
                fixed.push_back(package);
            }
        }
        return fixed;
    }

    /// What only the package itself needs is not in the solution until its metadata is known.
    void check_locked_names(Layer& layer, const LockedPackage& package) {
        std::vector<std::string> missing = build_settings(spec_, package.name).locked;
        std::erase_if(missing,
                      [&](const auto& name) { return !find_packages(target(), name).empty(); });
        if (missing.empty()) {
            return;
        }
        if (&layer == &root_ &&
            package.source_build()->metadata_origin == MetadataOrigin::backend &&
            layer.reader.suppose(package, missing)) {
            layer.supposed = {package, missing};
            throw Overtaken(layer);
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
        if (layer.request.previous == nullptr ||
            holds_any({LockedPackage{.name = package.name}}, root_.request.upgrade)) {
            return nullptr;
        }
        for (const LockedPackage& pin : layer.request.previous->packages) {
            if (pin.name == package.name && pin.is_source()) {
                return &pin;
            }
        }
        return nullptr;
    }

    /// Whether nothing has changed that the entry's environment and metadata were made from. They
    /// are then kept, so that any machine can lock around a package that only some can run.
    bool still_holds(const LockedPackage& pin, const LockedPackage& package) {
        const LockedTarget* previous = root_.request.previous;
        const auto locate = [&](const std::string& url) { return supply_.sources.locate(url); };
        if (previous == nullptr || source_key(pin) != source_key(package) ||
            holds_any(pin.build_packages(), root_.request.upgrade) ||
            !builds_alike(previous->spec, spec_, pin) ||
            !changed_folders(pin.build_packages(), locate).empty()) {
            return false;
        }
        std::vector<std::string> names = build_settings(spec_, package.name).locked;
        if (holds_torch(pin.build_packages()) && package.name != "torch") {
            names.emplace_back("torch");
        }
        const std::vector<LockedPackage> fixed = fixed_packages(names);
        return std::all_of(fixed.begin(), fixed.end(), [&](const LockedPackage& wanted) {
            const LockedPackage* held = find_same_file(pin.build_packages(), wanted);
            return held != nullptr && held->build_packages() == wanted.build_packages();
        });
    }

    SolvedEnvironment& environment_of(Layer& layer, const LockedPackage& package) {
        check_locked_names(layer, package);
        const LockedPackage* pin = earlier_entry(layer, package);
        if (pin != nullptr && still_holds(*pin, package)) {
            return environments_
                .try_emplace("kept " + source_key(*pin),
                             SolvedEnvironment{pin->build_packages(), {}, *pin})
                .first->second;
        }
        if (package.source_build()->metadata_origin == MetadataOrigin::backend) {
            runner_.check_can_read(target(), package);
        }
        std::vector<Notice> notices;
        EnvironmentNeeds needs = declared_needs(package, notices);
        std::string key = source_key(package);
        for (const LockedPackage& fixed : needs.fixed) {
            key += source_key(fixed);
        }
        if (const auto known = environments_.find(key); known != environments_.end()) {
            return known->second;
        }
        SolvedEnvironment environment = with_dynamic_needs(
            package, std::move(needs),
            pin != nullptr ? pin->build_packages() : std::vector<LockedPackage>());
        environment.notices.insert(environment.notices.end(), notices.begin(), notices.end());
        return environments_[key] = std::move(environment);
    }

    EnvironmentNeeds declared_needs(const LockedPackage& package, std::vector<Notice>& notices) {
        const BuildSettings& settings = build_settings(spec_, package.name);
        EnvironmentNeeds needs{read_build_system(source_folder(package, supply_)).requirements,
                               settings.conda};
        disarm_variables(needs.pypi);
        needs.pypi.insert(needs.pypi.end(), settings.pypi.begin(), settings.pypi.end());
        std::vector<std::string> locked = settings.locked;
        if (const auto notice = match_torch(package, needs.pypi, target(), locked)) {
            notices.push_back(*notice);
        }
        yield_to_locked(package, needs.pypi, target(), settings.locked, notices);
        needs.fixed = fixed_packages(locked);
        return needs;
    }

    SolvedEnvironment with_dynamic_needs(LockedPackage package, EnvironmentNeeds needs,
                                         const std::vector<LockedPackage>& earlier) {
        SolvedEnvironment environment = solve_environment(package, needs, earlier);
        const BuildSettings& settings = build_settings(spec_, package.name);
        const std::string obstacle =
            package.source_build()->metadata_origin == MetadataOrigin::manifest
                ? "lockstep.toml gives its metadata"
                : runner_.obstacle(target());
        package.source_build()->packages = environment.packages;
        std::vector<pypi::Requirement> more =
            obstacle.empty()
                ? runner_.requirements(target(), package)
                : usual_dynamic_needs(read_build_system(source_folder(package, supply_)).backend,
                                      settings);
        std::vector<Notice> notices;
        yield_to_locked(package, more, target(), settings.locked, notices);
        if (!more.empty()) {
            needs.pypi.insert(needs.pypi.end(), more.begin(), more.end());
            std::vector<std::string> locked = settings.locked;
            match_torch(package, needs.pypi, target(), locked);
            needs.fixed = fixed_packages(locked);
            environment = solve_environment(package, needs, earlier);
        }
        if (!obstacle.empty()) {
            notices.push_back(
                {false, fmt::format("{} was not asked for further build requirements, because {}; "
                                    "if its build lacks any, list them in `[build.{}] pypi`",
                                    source_title(package), obstacle, package.name)});
        }
        environment.notices.insert(environment.notices.end(), notices.begin(), notices.end());
        return environment;
    }

    SolvedEnvironment solve_environment(const LockedPackage& package, const EnvironmentNeeds& needs,
                                        const std::vector<LockedPackage>& earlier) {
        std::vector<std::string> names;
        names.reserve(building_.size());
        for (const LockedPackage* waiting : building_) {
            names.push_back(waiting->name);
        }
        const TargetSpec spec = environment_spec(spec_, needs, names);
        const LockedTarget pins = environment_pins(target(), spec, needs, earlier);
        Layer layer{{.spec = spec, .previous = &pins, .upgrade = root_.request.upgrade},
                    LearntSources(catalog_),
                    needs.fixed};
        std::erase_if(layer.request.upgrade,
                      [&](const std::string& name) { return holds_any(needs.fixed, {name}); });
        Resolution resolution = solve(layer);
        if (const auto* conflict = std::get_if<Conflict>(&resolution)) {
            throw environment_conflict(package, *conflict, needs);
        }
        Solution& solution = std::get<Solution>(resolution);
        check_holds_fixed(solution.target, needs);
        return {std::move(solution.target.packages), environment_notices(package, solution, needs)};
    }

    PackageSupply supply_;
    const TargetSpec& spec_;
    SourceCatalog catalog_;
    BackendRunner runner_;
    Layer root_;
    std::vector<const LockedPackage*> building_; ///< each waits for the next one's build
    std::map<std::string, SolvedEnvironment> environments_;
};

} // namespace

PackageSupply locking_supply(const BuildHost& host, PackageSources& sources, Reporter& reporter) {
    return {.cache = host.cache,
            .sources = sources,
            .offline = host.offline,
            .reporter = reporter,
            .variables = host.variables,
            .no_build = host.no_build};
}

Resolution lock_target(const ResolveRequest& request, PackageSources& sources,
                       const BuildHost& host, Reporter& reporter) {
    return TargetLocker(request, sources, host, reporter).lock();
}

} // namespace lockstep
