#include "resolver/torch/source_choice.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "packages/pypi/wheel_name.hpp"
#include "platforms/torch_choice.hpp"
#include "platforms/torch_companions.hpp"
#include "resolver/candidates/rules.hpp"
#include "resolver/candidates/strict_blas.hpp"
#include "resolver/torch/companions.hpp"
#include "resolver/torch/family.hpp"
#include "resolver/torch/given_torch.hpp"
#include "resolver/torch/routes.hpp"
#include "resolver/torch/survey.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::resolver::torch {
namespace {

/// How to tell lockstep about a release that its table lacks.
std::string table_hint(Level series, const TargetSpec& spec) {
    const TargetFacts& facts = spec.facts;
    return fmt::format(
        "update lockstep, name the build with `torch-backend`, or describe it as PyTorch's release "
        "notes do, in rows such as:\n[{}]\nrelease = \"{}\"\nplatform = \"{}\"\n{}",
        spec.manifest.heading("torch-builds"), series.str(), to_string(facts.platform),
        facts.rocm ? fmt::format("variant = \"rocm{}\"", facts.rocm->str())
                   : "variant = \"cu130\"\ngpu = [\"8.0\", \"9.0\"]");
}

bool is_conda_torch(const conda::Record& record) {
    return record.name == "pytorch" || record.name == "pytorch-base";
}

/// The first route that was not tried, or before it one with the likely series.
std::optional<Route> next_route(const Routes& routes, const std::optional<Level>& likely,
                                const std::vector<Route>& tried) {
    std::optional<Route> next;
    for (const Route& route : routes.open()) {
        if (!contains(tried, route) && (!next || (likely && route.spans(*likely)))) {
            next = route;
        }
    }
    return next;
}

class TorchSourceChoice {
public:
    TorchSourceChoice(const ResolveRequest& request, Sources& sources, Reporter& reporter)
        : spec_(request.spec), base_(request), sources_(sources), reporter_(reporter),
          companions_(spec_, sources, reporter) {
        base_.object_to_build = [this](const conda::Record& record) {
            return conda_objection(record, spec_);
        };
        base_.unstated_need = unstated_torch;
    }

    TorchSolve solve() {
        const auto is_torch = [](const auto& each) {
            return in_family(each.name) && each.marker.empty();
        };
        if (std::ranges::none_of(spec_.requests.pypi, is_torch)) {
            if (auto resolution = resolve_without(family(), base_, sources_, reporter_)) {
                return judge_given_torch(companions_.fit(base_, std::move(*resolution)), spec_);
            }
        }
        if ((spec_.policy.torch_backend == "auto" && !has_only_pypi(spec_)) ||
            conda_brings_torch() || has_own_source("torch", spec_, sources_)) {
            return solve_given_torch(base_, spec_, sources_, reporter_);
        }
        Routes routes(spec_);
        auto openblas = prefers_openblas(routes) ? with_openblas() : std::nullopt;
        return openblas ? unless_older(std::move(*openblas), routes) : routed(routes);
    }

private:
    /// Whether the conda requests bring torch, so that no wheel of it can be installed.
    bool conda_brings_torch() const {
        for (const conda::MatchSpec& request : spec_.requests.conda) {
            if (is_family_request(request) && family_project(request.name) == "torch") {
                return true;
            }
        }
        if (spec_.requests.conda.empty()) {
            return false;
        }
        ResolveRequest trial = base_;
        trial.spec.requests.pypi.clear();
        trial.identify_files = false;
        trial.explain = false;
        const Resolution resolution = resolve(trial, sources_, reporter_);
        // Without a solution the whole solve fails in the same way, and needs no index to do so.
        return std::holds_alternative<Conflict>(resolution) || torch_in(resolution) != nullptr;
    }

    const LockedPackage* locked_torch() const {
        return base_.previous != nullptr ? installer_of(base_.previous->packages, "torch")
                                         : nullptr;
    }

    /// Every x86 wheel of torch has MKL inside. One that is locked or pinned stays.
    bool prefers_openblas(const Routes& routes) const {
        const LockedPackage* locked = locked_torch();
        return does_better_without_mkl(base_) && routes.backend() == "auto" &&
               spec_.interpreter == Interpreter::conda &&
               !spec_.policy.pypi_pins.contains("torch") &&
               (locked == nullptr || locked->is_conda());
    }

    /// Nothing unless the channels have such a build that goes with the other packages.
    std::optional<TorchSolve> with_openblas() {
        TargetSpec asking = spec_;
        asking.policy.torch_backend = torch_from_conda;
        const Routes routes(asking);
        for (const Route& route : routes.open()) {
            TorchSolve solve = try_route(route, routes, false);
            const LockedPackage* torch = torch_in(solve.resolution);
            if (torch == nullptr || !torch->is_conda()) {
                continue;
            }
            auto& solution = std::get<Solution>(solve.resolution);
            if (!holds_mkl(solution.target) && !solution.shortfall) {
                solution.target.spec = spec_;
                solution.target.torch_backend = torch_from_conda;
                solution.target.torch_backend_reason =
                    "torch is conda's build with OpenBLAS, because strict numerics would halve "
                    "the speed of the MKL in its wheels";
                return TorchSolve{std::move(solution)};
            }
        }
        return std::nullopt;
    }

    /// Speed is no reason for an older release than the wheel's. One that is locked stays.
    TorchSolve unless_older(TorchSolve openblas, Routes& routes) {
        const LockedPackage& torch = *torch_in(openblas.resolution);
        const pypi::Version release = release_of(torch);
        if (const LockedPackage* locked = locked_torch();
            locked != nullptr && release_of(*locked) == release && !base_.upgrades("torch") &&
            !base_.upgrades(torch.name.str())) {
            return openblas;
        }
        // PyTorch's own index need not be within reach if no wheel can be newer.
        if (const auto newest = newest_on_pypi(routes); newest && *newest <= release) {
            return openblas;
        }
        TorchSolve usual = routed(routes);
        const LockedPackage* wheel = torch_in(usual.resolution);
        if (wheel == nullptr || release_of(*wheel) <= release) {
            return openblas;
        }
        std::get<Solution>(usual.resolution)
            .tell(fmt::format("strict numerics slows the MKL in the wheel of torch {} to about "
                              "half; `torch-backend = \"conda\"` takes the older {} with OpenBLAS",
                              release_of(*wheel).str(), release.str()));
        return usual;
    }

    TorchSolve routed(Routes& routes) {
        Survey survey(routes, spec_, sources_);
        std::optional<TorchSolve> failed;
        std::optional<Level> likely;
        if (routes.open().size() > 1 || (!routes.open().empty() && routes.allows_unknown())) {
            likely = likely_series(routes, survey, failed);
        }
        if (!likely) {
            survey.look_into_the_rest();
        }
        std::optional<TorchSolve> torchless;
        std::vector<Route> tried;
        while (const auto route = next_route(routes, likely, tried)) {
            tried.push_back(*route);
            TorchSolve solve = try_route(*route, routes, base_.explain && !failed);
            if (torch_in(solve.resolution) != nullptr) {
                return conclude(std::get<Solution>(std::move(solve.resolution)), *route, routes);
            }
            if (!solve.strays.empty() && routes.backend() == "auto") {
                routes.pass_over(*route, list_in_words(solve.strays, "or"));
            }
            // An old release of some other package may do without torch; that is the last resort.
            auto& kept = std::holds_alternative<Solution>(solve.resolution) ? torchless : failed;
            if (!kept) {
                kept = std::move(solve);
            }
            survey.look_into_the_rest();
        }
        if (tried.empty()) {
            return without_route(routes);
        }
        return judge_given_torch(std::move(torchless ? torchless : failed).value_or(TorchSolve()),
                                 spec_);
    }

    TorchSolve try_route(const Route& route, const Routes& routes, bool explain) {
        ResolveRequest untied = request_for(route, routes);
        untied.explain = explain;
        ResolveRequest request = untied;
        companions_.tie_all(route.source, request);
        Resolution resolution = resolve(request, sources_, reporter_);
        auto* conflict = std::get_if<Conflict>(&resolution);
        if (conflict == nullptr) {
            return companions_.fit(std::move(request), std::move(resolution));
        }
        if (conflict->packages.contains("torch")) {
            conflict->causes.push_back(routes.choice(route.newest).demand);
        }
        // It takes a further solve to blame the companions, which only words or an older variant
        // can repay.
        const bool is_told = explain && !base_.alignment;
        const bool may_move = routes.backend() == "auto" && is_gpu_index(route.source);
        std::vector<std::string> strays;
        if (route.source != "pypi" && (is_told || may_move) &&
            !empty_indexes_.contains(route.source)) {
            strays = companions_.missing_from(route.source, std::move(untied));
        }
        if (strays.empty()) {
            return {std::move(resolution)};
        }
        conflict->causes.push_back(
            fmt::format("{} must come from where torch does, being compiled against it",
                        list_in_words(strays)));
        conflict->hint = stray_hint(strays.front(), spec_);
        conflict->hint_kind = HintKind::other;
        return {.resolution = std::move(resolution),
                .remedies = Remedies::precede_hint,
                .strays = std::move(strays)};
    }

    /// No release is open, either because the manifest allows none or because none has a build.
    TorchSolve without_route(const Routes& routes) const {
        Conflict conflict{.hint =
                              "ask for another version of `torch`, or correct the target's facts",
                          .packages = {"torch"}};
        conflict.requests = transformed(stated_about("torch", spec_), &pypi::Requirement::str);
        if (conflict.requests.empty()) {
            conflict.causes.emplace_back("your packages need `torch`");
        }
        const auto& refused = routes.refused();
        if (refused.empty()) {
            conflict.causes.emplace_back("no version can meet that");
            return {std::move(conflict)};
        }
        const Level* known =
            first_where(refused, [&](Level each) { return routes.table().knows(each); });
        const Level series = known != nullptr ? *known : refused.back();
        conflict.causes.push_back(
            fmt::format("torch {}: {}", series.str(), routes.choice(series).reason));
        if (known == nullptr && has_gpu(spec_.facts)) {
            conflict.hint = table_hint(series, spec_);
            return {.resolution = std::move(conflict), .remedies = Remedies::precede_hint};
        }
        return {std::move(conflict)};
    }

    /// The series that the solve will want: the locked one, else the one that it takes when PyPI,
    /// which has every release, stands for all sources. A conflict there is the one to report.
    std::optional<Level> likely_series(const Routes& routes, Survey& survey,
                                       std::optional<TorchSolve>& failed) {
        if (const auto* locked = Rules(base_, sources_).preference(Ecosystem::pypi, "torch");
            locked != nullptr && base_.upgrade.empty() && routes.allows(release_of(*locked))) {
            const Level series = series_of(release_of(*locked));
            survey.look_into(series);
            if (!routes.choice(series).source.empty()) {
                return series;
            }
        }
        if (routes.backend() != "auto" && !routes.allows_unknown()) {
            return std::nullopt;
        }
        ResolveRequest trial = base_;
        trial.identify_files = false;
        trial.object_to_release = [&](const std::string& project, const pypi::Version& version) {
            const Level series = series_of(version);
            return project == "torch" && !routes.is_unknown(series) &&
                           routes.choice(series).source.empty()
                       ? routes.choice(series).reason
                       : "";
        };
        Resolution resolution = resolve(trial, sources_, reporter_);
        while (const LockedPackage* torch = torch_in(resolution)) {
            const Level series = series_of(release_of(*torch));
            if (!survey.look_into(series) || !routes.choice(series).source.empty()) {
                return series;
            }
            resolution = resolve(trial, sources_, reporter_);
        }
        if (std::holds_alternative<Conflict>(resolution) &&
            !sources_.index("pypi").files("torch").empty()) {
            failed = TorchSolve{std::move(resolution)};
        }
        return std::nullopt;
    }

    /// With torch and its parts from the route's source.
    ResolveRequest request_for(const Route& route, const Routes& routes) {
        const auto outside = [&route, &routes](const pypi::Version& version) {
            const TorchChoice& choice = routes.choice(series_of(version));
            const bool inside = choice.source == route.source && route.spans(series_of(version));
            return inside ? "" : choice.demand;
        };
        ResolveRequest request = base_;
        if (route.source == torch_from_conda) {
            companions_.tie("torch", route.source, request);
            request.object_to_build = [this, outside](const conda::Record& record) {
                const std::string why =
                    is_conda_torch(record) ? outside(project_version(record.version)) : "";
                return why.empty() ? conda_objection(record, spec_) : why;
            };
            return request;
        }
        // What the manifest rules out is left to it, so that a conflict names the request.
        request.object_to_release = [outside, &routes](const std::string& project,
                                                       const pypi::Version& version) {
            return project == "torch" && routes.allows(version) ? outside(version) : "";
        };
        request.object_to_build = [this, &route](const conda::Record& record) {
            return is_conda_torch(record)
                       ? fmt::format("this target takes torch as a wheel from `{}`", route.source)
                       : conda_objection(record, spec_);
        };
        tie_to(route, request);
        return request;
    }

    void tie_to(const Route& route, ResolveRequest& request) {
        const std::string& source = route.source;
        try {
            WheelIndex& index = sources_.index(source);
            index.prefetch_files("torch");
            prefetch_channels();
            companions_.tie_parts(source, request);
            if (index.files("torch").empty()) {
                Level& newest = empty_indexes_[source];
                newest = std::max(newest, route.newest);
            }
        } catch (const Error& failure) {
            throw SourceFailure(failure, source);
        }
        companions_.tie("torch", source, request);
        TargetSpec& spec = request.spec;
        // PyPI lacks Power wheels of many compiled packages, torch's own dependencies among them.
        if (source == "ibm-power" && has_only_pypi(spec)) {
            spec.sources.indexes.push_back(source);
            spec.sources.index_strategy = IndexStrategy::merged;
        }
    }

    void prefetch_channels() const {
        try {
            Rules(base_, sources_).prefetch_channels();
        } catch (const Error&) { // NOLINT(bugprone-empty-catch): the solve meets it again
        }
    }

    TorchSolve conclude(Solution solution, const Route& route, const Routes& routes) const {
        solution.target.spec = spec_;
        const LockedPackage torch = *installer_of(solution.target.packages, "torch");
        if (torch.url || torch.is_conda() != (route.source == torch_from_conda)) {
            return judge_given_torch({std::move(solution)}, spec_);
        }
        const Level series = series_of(release_of(torch));
        for (const auto& [source, newest] : empty_indexes_) {
            if (newest > series) {
                return without_index(source, release_of(torch));
            }
        }
        const TorchChoice& choice = routes.choice(series);
        solution.target.torch_backend = choice.backend;
        solution.target.torch_backend_reason = choice.reason;
        if (!choice.warning.empty()) {
            solution.warn(choice.warning, "without `torch-backend`, lockstep chooses the build");
        }
        if (route.newer && routes.backend() == "auto") {
            tell_of_newer(release_of(torch), routes, solution);
        }
        return {std::move(solution), !choice.warning.empty()};
    }

    /// An index without any torch is out of order, and must not decide the release.
    TorchSolve without_index(const std::string& source, const pypi::Version& found) const {
        Conflict conflict{
            .causes = {fmt::format("`{}` lists no torch, so newer releases than {} cannot be seen",
                                   source, found.str())},
            .hint =
                fmt::format("check its address if it is mirrored, or settle for that release:\n{}",
                            command_to_add_torch(spec_, found.str())),
            .packages = {"torch"}};
        return {.resolution = std::move(conflict), .remedies = Remedies::are_needless};
    }

    /// Of the releases that the manifest allows.
    std::optional<pypi::Version> newest_on_pypi(const Routes& routes) const {
        std::optional<pypi::Version> newest;
        for (const pypi::IndexFile& file : sources_.index("pypi").files("torch")) {
            const auto wheel = pypi::WheelName::try_parse(file.filename);
            if (wheel && !file.yanked && !wheel->version.is_prerelease() &&
                routes.allows(wheel->version) && (!newest || wheel->version > *newest)) {
                newest = wheel->version;
            }
        }
        return newest;
    }

    /// Says why the newest release was passed over, if only the choice of build held it back.
    void tell_of_newer(const pypi::Version& locked, const Routes& routes,
                       Solution& solution) const {
        const auto& refused = routes.refused();
        if (refused.empty() || refused.front() < series_of(locked) ||
            routes.open().front().newest != series_of(locked)) {
            return;
        }
        pypi::Version newest = locked;
        try {
            newest = std::max(locked, newest_on_pypi(routes).value_or(locked));
        } catch (const Error&) { // NOLINT(bugprone-empty-catch): advice does without it
        }
        if (const TorchChoice& choice = routes.choice(series_of(newest));
            choice.source.empty() && !routes.is_unknown(series_of(newest))) {
            const bool known = routes.table().knows(series_of(newest));
            solution.tell(fmt::format("torch {} was passed over for {}: {}", newest.str(),
                                      locked.str(), choice.reason),
                          known ? "" : table_hint(series_of(newest), spec_));
        }
    }

    const TargetSpec& spec_;
    ResolveRequest base_;
    Sources& sources_;
    Reporter& reporter_;
    Companions companions_;
    std::map<std::string, Level> empty_indexes_; ///< with the newest series sought in each
};

} // namespace

TorchSolve choose_torch_source(const ResolveRequest& request, Sources& sources,
                               Reporter& reporter) {
    return TorchSourceChoice(request, sources, reporter).solve();
}

} // namespace lockstep::resolver::torch
