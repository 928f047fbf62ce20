#include "resolver/torch/source_choice.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "packages/pypi/wheel_name.hpp"
#include "platforms/torch_choice.hpp"
#include "resolver/candidates/rules.hpp"
#include "resolver/torch/family.hpp"
#include "resolver/torch/routes.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::resolver::torch {
namespace {

/// The package that asks for torch by URL where the manifest does not, or null.
const LockedPackage* url_asker(const LockedTarget& target) {
    if (is_given_by_url("torch", target.spec)) {
        return nullptr;
    }
    for (const LockedPackage& package : target.packages) {
        for (const LockedRequirement& each : package.requirements) {
            if (each.str().starts_with("torch") && each.parse().name == "torch" &&
                !each.parse().url.empty()) {
                return &package;
            }
        }
    }
    return nullptr;
}

std::string why_there(const LockedPackage& torch, const LockedTarget& target) {
    const TargetSpec& spec = target.spec;
    if (torch.url) {
        const LockedPackage* asker = url_asker(target);
        return fmt::format("torch is the one file that {} names by its URL",
                           asker != nullptr ? asker->name.str() : spec.manifest.name);
    }
    std::string why = "of `indexes`";
    if (torch.is_conda()) {
        const bool direct = std::ranges::any_of(spec.requests.conda, [](const auto& each) {
            return family_project(each.name) == "torch";
        });
        const bool needed = std::ranges::any_of(target.packages, [&](const auto& other) {
            return other.is_conda() && family_project(other.name) != "torch" &&
                   std::ranges::any_of(other.conda()->depends, [](const LockedMatchSpec& each) {
                       return family_project(split(each.str(), ' ')[0]) == "torch";
                   });
        });
        why = direct   ? "`conda` asks for it"
              : needed ? "a conda package needs it"
                       : "the indexes have no wheel that fits";
    } else if (spec.sources.package_index.contains("torch")) {
        why = "of `[package-index]`";
    } else if (torch.source.str().starts_with(find_links_prefix)) {
        why = "of `find-links`";
    }
    return fmt::format("torch comes from `{}`, because {}", torch.source, why);
}

/// The value of `torch-backend` that describes a wheel, or "" for a build of unknown make.
std::string backend_of(const LockedPackage& wheel) {
    std::string local = wheel.version.pep440().value_or(pypi::Version()).local();
    if (wheel.source == "ibm-power" || (wheel.source == "pypi" && local.empty())) {
        return wheel.source;
    }
    if (local.empty() && wheel.source.str().starts_with("pytorch-")) {
        return wheel.source.str().substr(wheel.source.str().rfind('-') + 1);
    }
    for (const std::string_view kind : {"cpu", "xpu", "cu", "rocm"}) {
        if (local.starts_with(kind)) {
            local.resize(
                std::min(local.size(), local.find_first_not_of("0123456789.", kind.size())));
            local.resize(local.size() - (local.ends_with('.') ? 1 : 0));
            return local;
        }
    }
    return "";
}

/// Whether the manifest leads to this very build, and not merely to an index with all builds.
bool was_asked_for(const LockedPackage& torch, const LockedTarget& target,
                   std::string_view backend) {
    if (torch.url) {
        return url_asker(target) == nullptr || target.spec.policy.torch_backend == backend;
    }
    return torch.source != "pypi" || target.spec.policy.torch_backend == "cpu";
}

/// Names the backend of a torch whose source the manifest or another package decided. Gives a
/// conflict if it cannot use the target's GPU and the manifest did not ask for that very build.
TorchSolve judge_given_torch(Solution solution) {
    LockedTarget& target = solution.target;
    const TargetSpec& spec = target.spec;
    const LockedPackage* torch = installer_of(target.packages, "torch");
    if (torch == nullptr) {
        return {std::move(solution)};
    }
    const std::string backend = torch->is_conda() ? "conda" : backend_of(*torch);
    target.torch_backend = backend.empty() ? "custom" : backend;
    target.torch_backend_reason = why_there(*torch, target);
    if (spec.policy.torch_backend != "auto" && spec.policy.torch_backend != backend &&
        !(spec.policy.torch_backend == "cpu" && backend == "conda")) {
        solution.warn(fmt::format("`torch-backend = \"{}\"` has no effect: {}",
                                  spec.policy.torch_backend, target.torch_backend_reason),
                      "remove one of the two from " + spec.manifest.name);
    }
    if (backend.empty() || backend == "conda" || !has_gpu(spec.facts)) {
        return {std::move(solution)};
    }
    const TorchChoice fit = choose_torch(TorchTable(spec.policy.torch_builds), spec.facts,
                                         series_of(release_of(*torch)), backend);
    if (!fit.source.empty() && backend != "cpu") {
        return {std::move(solution)};
    }
    const std::string trouble =
        fmt::format("torch {}: {}", torch->version,
                    fit.source.empty() ? fit.reason : "this build cannot use a GPU");
    const std::string hint = "give torch another source, or write `torch-backend = \"cpu\"` if "
                             "this target is to do without its GPU";
    if (!was_asked_for(*torch, target, backend)) {
        return {Conflict{
            .causes = {target.torch_backend_reason, trouble}, .hint = hint, .packages = {"torch"}}};
    }
    if (spec.policy.torch_backend != "cpu") {
        solution.warn(trouble, hint);
    }
    return {std::move(solution), true};
}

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

/// The names under which PyTorch's GPU indexes publish the compiler that goes with each build.
constexpr std::array tritons{"triton",     "pytorch-triton",     "triton-rocm",
                             "triton-xpu", "pytorch-triton-xpu", "pytorch-triton-rocm"};

const LockedPackage* torch_in(const Resolution& resolution) {
    const auto* solution = std::get_if<Solution>(&resolution);
    return solution != nullptr ? installer_of(solution->target.packages, "torch") : nullptr;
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
        const auto is_torch = [](const auto& each) {
            return in_family(each.name) && each.marker.empty();
        };
        if (std::ranges::none_of(spec_.requests.pypi, is_torch)) {
            if (auto resolution =
                    resolve_without({family.begin(), family.end()}, base_, sources_, reporter_)) {
                return as_given(std::move(*resolution));
            }
        }
        if ((spec_.policy.torch_backend == "auto" && !has_only_pypi(spec_)) ||
            conda_brings_torch() || has_own_source("torch")) {
            return as_given(resolve(base_, sources_, reporter_));
        }
        return routed(Routes(spec_));
    }

private:
    /// Whether the manifest gives a project a source: by URL, `[package-index]` or find-links.
    bool has_own_source(const std::string& project) const {
        const auto lists_it = [&](const std::string& source) {
            return !sources_.index(source).files(project).empty();
        };
        return is_given_by_url(project, spec_) || spec_.sources.package_index.contains(project) ||
               std::ranges::any_of(find_links_sources(spec_.sources), lists_it);
    }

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
        const Resolution resolution = resolve(trial, sources_, reporter_);
        // Without a solution the whole solve fails in the same way, and needs no index to do so.
        return std::holds_alternative<Conflict>(resolution) || torch_in(resolution) != nullptr;
    }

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
                conflict->causes.push_back(routes.choice(route.newest).demand);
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
            return conflict;
        }
        const Level* known =
            first_where(refused, [&](Level each) { return routes.table().knows(each); });
        const Level series = known != nullptr ? *known : refused.back();
        conflict.causes.push_back(
            fmt::format("torch {}: {}", series.str(), routes.choice(series).reason));
        if (known == nullptr && has_gpu(spec_.facts)) {
            conflict.hint = table_hint(series, spec_);
            conflict.hint_kind = HintKind::extend_torch_table;
        }
        return conflict;
    }

    /// The series that the solve will want: the locked one, else the one that it takes when PyPI,
    /// which has every release, stands for all sources. A conflict there is the one to report.
    std::optional<Level> likely_series(const Routes& routes, std::optional<Resolution>& failed) {
        if (const auto* locked = Rules(base_, sources_).preference(Ecosystem::pypi, "torch");
            locked != nullptr && base_.upgrade.empty()) {
            const pypi::Version release = release_of(*locked);
            if (routes.allows(release) && !routes.choice(series_of(release)).source.empty()) {
                return series_of(release);
            }
        }
        if (routes.backend() != "auto") {
            return std::nullopt;
        }
        ResolveRequest trial = base_;
        trial.identify_files = false;
        trial.object_to_release = [&](const std::string& project, const pypi::Version& version) {
            const TorchChoice* choice =
                project == "torch" ? &routes.choice(series_of(version)) : nullptr;
            return choice != nullptr && choice->source.empty() ? choice->reason : "";
        };
        Resolution resolution = resolve(trial, sources_, reporter_);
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
            return inside ? "" : choice.demand;
        };
        ResolveRequest request = base_;
        if (route.source == torch_from_conda) {
            for (const char* project : family) {
                if (!has_own_source(project)) {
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
            if (!has_own_source(project)) {
                spec.sources.package_index[project] = source;
            }
        };
        std::ranges::for_each(family, tie);
        if (gpu_index) {
            std::for_each(tritons.begin() + (has_triton ? 0 : 1), tritons.end(), tie);
        }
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
            return judge_given_torch(std::move(solution));
        }
        const TorchChoice choice = choose_torch(
            routes.table(), spec_.facts, series_of(release_of(torch)), routes.backend(),
            routes.backend() == spec_.policy.torch_backend ? "`torch-backend`" : "its pin");
        solution.target.torch_backend = choice.backend;
        solution.target.torch_backend_reason = choice.reason;
        if (!choice.warning.empty()) {
            solution.warn(choice.warning, "without `torch-backend`, lockstep chooses the build");
        }
        for (const std::string& source : empty_indexes_) {
            solution.warn(
                fmt::format("`{}` lists no torch, so newer releases may have been missed", source),
                "check that nothing on the network blocks it, and its address if it is mirrored");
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
            solution.tell(fmt::format("torch {} was passed over for {}: {}", newest.str(),
                                      locked.str(), choice.reason),
                          known ? "" : table_hint(series_of(newest), spec_));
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
