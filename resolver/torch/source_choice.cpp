#include "resolver/torch/source_choice.hpp"

#include "base/text.hpp"
#include "packages/pypi/wheel_name.hpp"
#include "resolver/candidates/rules.hpp"
#include "resolver/torch/family.hpp"
#include "resolver/torch/need.hpp"
#include "resolver/torch/routes.hpp"
#include "resolver/torch/verdict.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::resolver::torch {
namespace {

/// The names under which PyTorch's GPU indexes publish the compiler that goes with each build.
constexpr std::array tritons{"triton",     "pytorch-triton",     "triton-rocm",
                             "triton-xpu", "pytorch-triton-xpu", "pytorch-triton-rocm"};

const LockedPackage* torch_in(const Resolution& resolution) {
    const auto* solution = std::get_if<Solution>(&resolution);
    return solution != nullptr ? find_project(solution->target, "torch") : nullptr;
}

bool is_conda_torch(const conda::Record& record) {
    return record.name == "pytorch" || record.name == "pytorch-base";
}

class TorchSourceChoice {
public:
    TorchSourceChoice(const ResolveRequest& request, Sources& sources, Reporter& reporter)
        : spec_(request.spec), base_(request), sources_(sources), reporter_(reporter) {
        base_.object_to_build = [this](const conda::Record& record) {
            return conda_objection(record, spec_);
        };
    }

    TorchSolve solve() {
        if (auto resolution = resolve_without_torch(base_, sources_, reporter_)) {
            return as_given(std::move(*resolution));
        }
        const bool own_indexes = spec_.sources.indexes != std::vector<std::string>{"pypi"};
        if ((spec_.policy.torch_backend == "auto" && own_indexes) ||
            conda_brings_torch(base_, sources_, reporter_) ||
            has_own_source("torch", spec_, sources_)) {
            return as_given(resolve(base_, sources_, reporter_));
        }
        return routed(Routes(spec_));
    }

private:
    TorchSolve as_given(Resolution resolution) const {
        if (auto* solution = std::get_if<Solution>(&resolution)) {
            solution->target.spec = spec_;
            return judge_given_torch(std::move(*solution));
        }
        return {std::move(resolution)};
    }

    TorchSolve routed(const Routes& routes) {
        std::vector<Route> order = routes.open();
        if (order.empty()) {
            return {without_route(routes)};
        }
        std::optional<Resolution> failed;
        if (const auto likely = order.size() > 1 ? likely_series(routes, failed) : std::nullopt) {
            std::stable_partition(order.begin(), order.end(),
                                  [&](const Route& route) { return route.spans(*likely); });
        }
        std::optional<Resolution> torchless;
        for (const Route& route : order) {
            Resolution resolution = resolve(request_for(route, routes), sources_, reporter_);
            if (torch_in(resolution) != nullptr) {
                return conclude(std::get<Solution>(std::move(resolution)), route, routes);
            }
            if (auto* conflict = std::get_if<Conflict>(&resolution);
                conflict != nullptr && conflict->packages.contains("torch")) {
                conflict->causes.push_back(as_demand(routes.choice(route.newest).reason));
            }
            // An old release of some other package may do without torch; that is the last resort.
            auto& kept = std::holds_alternative<Solution>(resolution) ? torchless : failed;
            if (!kept) {
                kept = std::move(resolution);
            }
        }
        return as_given(std::move(torchless ? torchless : failed).value_or(Resolution()));
    }

    /// No release is open, either because the manifest allows none or because none has a build.
    Conflict without_route(const Routes& routes) const {
        std::vector<std::string> asked;
        for (const auto* list :
             {&spec_.requests.pypi, &spec_.policy.constraints, &spec_.policy.overrides}) {
            for (const pypi::Requirement& requirement : *list) {
                if (requirement.name == "torch") {
                    asked.push_back(fmt::format("`{}`", requirement.str()));
                }
            }
        }
        Conflict conflict{{asked.empty() ? "your packages need `torch`"
                                         : "you asked for " + list_in_words(asked)},
                          "ask for another version of `torch`, or correct the target's facts",
                          {"torch"}};
        const auto& refused = routes.refused();
        if (refused.empty()) {
            conflict.causes.emplace_back("no version can meet that");
            return conflict;
        }
        const auto known = std::find_if(refused.begin(), refused.end(),
                                        [&](Level each) { return routes.table().knows(each); });
        const Level series = known != refused.end() ? *known : refused.back();
        conflict.causes.push_back(
            fmt::format("torch {}: {}", series.str(), routes.choice(series).reason));
        if (known == refused.end() && has_gpu(spec_.facts)) {
            conflict.hint = table_hint(series, spec_.facts);
        }
        return conflict;
    }

    /// The series that the solve will want: the locked one, else the one that it takes when PyPI,
    /// which has every release, stands for all sources. A conflict there is the one to report.
    std::optional<Level> likely_series(const Routes& routes, std::optional<Resolution>& failed) {
        const Rules rules(base_, sources_);
        if (const LockedPackage* pin = rules.project_pin("torch");
            pin != nullptr && routes.allows(release_of(*pin)) && base_.upgrade.empty() &&
            !routes.choice(series_of(release_of(*pin))).source.empty()) {
            return series_of(release_of(*pin));
        }
        if (routes.backend() != "auto") {
            return std::nullopt;
        }
        ResolveRequest scout = base_;
        scout.identify_files = false;
        scout.object_to_release = [&](const std::string& project, const pypi::Version& version) {
            const TorchChoice* choice =
                project == "torch" ? &routes.choice(series_of(version)) : nullptr;
            return choice != nullptr && choice->source.empty() ? choice->reason : "";
        };
        Resolution resolution = resolve(scout, sources_, reporter_);
        if (const LockedPackage* torch = torch_in(resolution)) {
            return series_of(release_of(*torch));
        }
        if (std::holds_alternative<Conflict>(resolution) &&
            !sources_.index("pypi").files("torch").empty()) {
            failed = std::move(resolution);
        }
        return std::nullopt;
    }

    ResolveRequest request_for(const Route& route, const Routes& routes) {
        const auto outside = [&route, &routes](const pypi::Version& version) {
            const TorchChoice& choice = routes.choice(series_of(version));
            const bool inside = choice.source == route.source && route.spans(series_of(version));
            return inside ? "" : as_demand(choice.reason);
        };
        ResolveRequest request = base_;
        if (route.source == torch_from_conda) {
            for (const char* project : family) {
                if (!has_own_source(project, spec_, sources_)) {
                    request.conda_only.insert(project);
                }
            }
            request.object_to_build = [this, outside](const conda::Record& record) {
                const std::string why =
                    is_conda_torch(record) ? outside(project_version(record.version)) : "";
                return why.empty() ? conda_objection(record, spec_) : why;
            };
            return request;
        }
        request.object_to_release = [outside](const auto& project, const pypi::Version& version) {
            return project == "torch" ? outside(version) : "";
        };
        request.object_to_build = [this, &route](const conda::Record& record) {
            return is_conda_torch(record)
                       ? fmt::format("this target takes torch as a wheel from `{}`", route.source)
                       : conda_objection(record, spec_);
        };
        tie_to(route.source, request.spec);
        return request;
    }

    void tie_to(const std::string& source, TargetSpec& spec) {
        const bool gpu_index = source.starts_with("pytorch-") && source != "pytorch-cpu";
        bool has_triton = false;
        try {
            WheelIndex& index = sources_.index(source);
            index.prefetch_files("torch");
            prefetch_channels();
            has_triton = gpu_index && !index.files("triton").empty();
            if (index.files("torch").empty()) {
                empty_indexes_.insert(source);
            }
        } catch (const Error& failure) {
            throw SourceFailure(failure, source);
        }
        const auto tie = [&](const std::string& project) {
            if (!has_own_source(project, spec_, sources_)) {
                spec.sources.package_index[project] = source;
            }
        };
        std::for_each(family.begin(), family.end(), tie);
        if (gpu_index) {
            std::for_each(tritons.begin() + (has_triton ? 0 : 1), tritons.end(), tie);
        }
        // PyPI lacks Power wheels of many compiled packages, torch's own dependencies among them.
        if (source == "ibm-power" && spec.sources.indexes == std::vector<std::string>{"pypi"}) {
            spec.sources.indexes.push_back(source);
            spec.sources.index_strategy = IndexStrategy::merged;
        }
    }

    void prefetch_channels() const {
        const Rules rules(base_, sources_);
        try {
            for (const std::string& channel : rules.channels_for("")) {
                for (const std::string& subdir : rules.subdirs()) {
                    sources_.channel(channel).prefetch_records(subdir, "");
                }
            }
        } catch (const Error&) { // NOLINT(bugprone-empty-catch): the solve meets it again
        }
    }

    TorchSolve conclude(Solution solution, const Route& route, const Routes& routes) const {
        solution.target.spec = spec_;
        const LockedPackage torch = *find_project(solution.target, "torch");
        if (torch.url || torch.is_conda() != (route.source == torch_from_conda)) {
            return judge_given_torch(std::move(solution));
        }
        const TorchChoice& choice = routes.choice(series_of(release_of(torch)));
        solution.target.torch_backend = choice.backend;
        solution.target.torch_backend_reason =
            routes.backend() == spec_.policy.torch_backend
                ? choice.reason
                : replace_all(choice.reason, "`torch-backend`", "its pin");
        if (!choice.warning.empty()) {
            solution.notices.push_back(
                {true, choice.warning, "without `torch-backend`, lockstep chooses the build"});
        }
        for (const std::string& source : empty_indexes_) {
            solution.notices.push_back(
                {true,
                 fmt::format("`{}` lists no torch, so newer releases may have been missed", source),
                 "check that nothing on the network blocks it, and its address if it is mirrored"});
        }
        if (route.newer && routes.backend() == "auto") {
            tell_of_newer(release_of(torch), routes, solution);
        }
        return {std::move(solution), !choice.warning.empty()};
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
            for (const pypi::IndexFile& file : sources_.index("pypi").files("torch")) {
                const auto wheel = pypi::WheelName::try_parse(file.filename);
                if (wheel && !file.yanked && !wheel->version.is_prerelease() &&
                    routes.allows(wheel->version) && wheel->version > newest) {
                    newest = wheel->version;
                }
            }
        } catch (const Error&) { // NOLINT(bugprone-empty-catch): advice does without it
        }
        if (const TorchChoice& choice = routes.choice(series_of(newest)); choice.source.empty()) {
            const bool known = routes.table().knows(series_of(newest));
            solution.notices.push_back({!known,
                                        fmt::format("torch {} was passed over for {}: {}",
                                                    newest.str(), locked.str(), choice.reason),
                                        known ? "" : table_hint(series_of(newest), spec_.facts)});
        }
    }

    const TargetSpec& spec_;
    ResolveRequest base_;
    Sources& sources_;
    Reporter& reporter_;
    std::set<std::string> empty_indexes_;
};

} // namespace

TorchSolve choose_torch_source(const ResolveRequest& request, Sources& sources,
                               Reporter& reporter) {
    return TorchSourceChoice(request, sources, reporter).solve();
}

} // namespace lockstep::resolver::torch
