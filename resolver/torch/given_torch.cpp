#include "resolver/torch/given_torch.hpp"

#include "base/document/toml_text.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "packages/conda/record.hpp"
#include "platforms/torch_choice.hpp"
#include "platforms/torch_variant.hpp"
#include "resolver/torch/companions.hpp"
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
                       return family_project(conda::leading_name(each.str())) == "torch";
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
    const std::string local = wheel.version.pep440().value_or(pypi::Version()).local();
    if (wheel.source == "ibm-power" || (wheel.source == "pypi" && local.empty())) {
        return wheel.source;
    }
    const std::string labelled = BuildLabel::read(local).variant;
    const std::string_view of_index = variant_of_index(wheel.source);
    // An index may spell the variant in more detail, as `rocm6.2.4`.
    return labelled.empty() || is_same_variant(labelled, of_index) ? std::string(of_index)
                                                                   : labelled;
}

/// How a variant of a release suits the target's GPU. Its `source` is empty if it does not.
TorchChoice fit_of_variant(const std::string& variant, Level series, const TargetSpec& spec) {
    if (variant.empty() || !has_gpu(spec.facts)) {
        return {.source = "any"};
    }
    if (variant == "cpu" || variant == "ibm-power") {
        return Routes(spec).backend() == "cpu"
                   ? TorchChoice{.source = "any"}
                   : TorchChoice{.reason = "this build cannot use a GPU"};
    }
    // The wheel's own tags have settled the glibc.
    TargetFacts facts = spec.facts;
    facts.glibc.reset();
    return choose_torch(TorchTable(spec.policy.torch_builds), facts, series, variant);
}

/// conda's builds are judged as they are listed, by `conda_objection`.
TorchChoice fit_of_given(const LockedPackage& torch, const TargetSpec& spec) {
    const std::string variant =
        torch.source == "ibm-power" ? torch.source.str() : variant_of_torch(torch, spec);
    return fit_of_variant(torch.is_conda() ? "" : variant, series_of(release_of(torch)), spec);
}

TorchSolve refuse_unfit(const LockedPackage& torch, const LockedTarget& target,
                        const std::string& why) {
    const TargetSpec& spec = target.spec;
    Conflict conflict{
        .causes = {target.torch_backend_reason, fmt::format("torch {}: {}", torch.version, why)},
        .hint = fmt::format("give torch another source, or describe this build in `[{}]` if "
                            "lockstep is wrong about its GPUs",
                            spec.manifest.heading("torch-builds")),
        .packages = {"torch"}};
    // `torch-backend = "cpu"` would leave a site's index for PyTorch's, which may be out of reach.
    if (!torch.version.str().ends_with("+cpu") ||
        !contains(spec.sources.indexes, torch.source.str()) || torch.source == "pytorch-cpu") {
        return {std::move(conflict)};
    }
    conflict.hint =
        fmt::format("to keep that build and do without the GPU, ask for it by name:\n{}",
                    command_to_add_torch(spec, torch.version.str()));
    return {.resolution = std::move(conflict), .remedies = Remedies::precede_hint};
}

bool is_what_backend_asks(const LockedPackage& torch, const LockedTarget& target) {
    const std::string& asked = target.spec.policy.torch_backend;
    const std::string& backend = target.torch_backend;
    return asked == "auto" || asked == backend ||
           is_same_variant(asked, variant_of_torch(torch, target.spec)) ||
           (asked == "cpu" && (backend == "conda" || backend == "ibm-power"));
}

/// Looks in the source of a solution's torch for a build that suits the GPU, and keeps the solution
/// unless there is one. A torch from another source would not be what the manifest names.
void seek_fitting_build(ResolveRequest& request, Resolution& resolution, const TargetSpec& stated,
                        Sources& sources, Reporter& reporter) {
    const LockedPackage* first = torch_in(resolution);
    if (first == nullptr || first->url || !fit_of_given(*first, stated).source.empty()) {
        return;
    }
    ResolveRequest trial = request;
    trial.explain = false;
    for (LockedPackage unfit = *first;;) {
        const pypi::Version tried = unfit.version.pep440().value_or(pypi::Version());
        trial.object_to_release = [&stated, tried, others = trial.object_to_release](
                                      const std::string& project, const pypi::Version& version) {
            const bool is_unfit =
                project == "torch" && version.local() == tried.local() &&
                (series_of(version) == series_of(tried) ||
                 fit_of_variant(BuildLabel::read(tried.local()).variant, series_of(version), stated)
                     .source.empty());
            if (is_unfit) {
                return std::string("this build does not suit the target's GPU");
            }
            return others ? others(project, version) : std::string();
        };
        Resolution next = resolve(trial, sources, reporter);
        const LockedPackage* torch = torch_in(next);
        if (torch == nullptr || torch->url || torch->source != first->source ||
            variant_of_torch(*torch, stated).empty()) {
            return;
        }
        if (!fit_of_given(*torch, stated).source.empty()) {
            request.object_to_release = trial.object_to_release;
            resolution = std::move(next);
            return;
        }
        unfit = *torch;
    }
}

} // namespace

TorchSolve solve_given_torch(ResolveRequest request, const TargetSpec& stated, Sources& sources,
                             Reporter& reporter) {
    const Companions companions(stated, sources, reporter);
    if (const std::string* index = find_in(stated.sources.package_index, "torch")) {
        companions.tie_parts(*index, request);
    }
    Resolution resolution = resolve(request, sources, reporter);
    seek_fitting_build(request, resolution, stated, sources, reporter);
    // What is wrong with torch itself comes before what does not go with it.
    TorchSolve judged = judge_given_torch({resolution}, stated);
    if (torch_in(judged.resolution) == nullptr) {
        return judged;
    }
    return judge_given_torch(companions.fit(std::move(request), std::move(resolution)), stated);
}

TorchSolve judge_given_torch(TorchSolve solve, const TargetSpec& stated) {
    auto* solution = std::get_if<Solution>(&solve.resolution);
    if (solution == nullptr) {
        return solve;
    }
    LockedTarget& target = solution->target;
    target.spec = stated;
    const LockedPackage* torch = installer_of(target.packages, "torch");
    if (torch == nullptr) {
        return solve;
    }
    const std::string backend = torch->is_conda() ? "conda" : backend_of(*torch);
    target.torch_backend = backend.empty() ? "custom" : backend;
    target.torch_backend_reason = why_there(*torch, target);
    const TorchChoice fit = fit_of_given(*torch, stated);
    if (fit.source.empty()) {
        return refuse_unfit(*torch, target, fit.reason);
    }
    if (!is_what_backend_asks(*torch, target)) {
        return {.resolution =
                    Conflict{.causes = {fmt::format("`torch-backend = \"{}\"` cannot take effect",
                                                    stated.policy.torch_backend),
                                        target.torch_backend_reason},
                             .hint = fmt::format(
                                 "to keep torch {} from there, set these lines in {}:\n{}\n"
                                 "torch-backend = \"auto\"",
                                 torch->version, stated.manifest.name,
                                 stated.manifest.heading("targets." + toml_key(stated.name))),
                             .packages = {"torch"}},
                .remedies = Remedies::are_needless};
    }
    if (!fit.warning.empty()) {
        solution->warn(fit.warning);
        solve.is_doubtful = true;
    }
    return solve;
}

} // namespace lockstep::resolver::torch
