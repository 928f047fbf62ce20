#include "resolver/torch/verdict.hpp"

#include "base/text.hpp"
#include "platforms/torch_choice.hpp"
#include "resolver/torch/family.hpp"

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

} // namespace

TorchSolve judge_given_torch(Solution solution) {
    LockedTarget& target = solution.target;
    const TargetSpec& spec = target.spec;
    const LockedPackage* torch = find_project(target, "torch");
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

std::string table_hint(Level series, const TargetSpec& spec) {
    const TargetFacts& facts = spec.facts;
    return fmt::format(
        "update lockstep, name the build with `torch-backend`, or describe it as PyTorch's release "
        "notes do, in rows such as:\n[{}]\nrelease = \"{}\"\nplatform = \"{}\"\n{}",
        spec.manifest.heading("torch-builds"), series.str(), to_string(facts.platform),
        facts.rocm ? fmt::format("variant = \"rocm{}\"", facts.rocm->str())
                   : "variant = \"cu130\"\ngpu = [\"8.0\", \"9.0\"]");
}

} // namespace lockstep::resolver::torch
