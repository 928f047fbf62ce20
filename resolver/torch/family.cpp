#include "resolver/torch/family.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "lockfiles/spec/groups.hpp"
#include "packages/pypi/wheel_name.hpp"
#include "platforms/torch_choice.hpp"
#include "platforms/torch_companions.hpp"
#include "platforms/torch_variant.hpp"
#include "resolver/candidates/rules.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::resolver::torch {
namespace {

bool mentions(std::string_view text, std::string_view word) {
    return text.find(word) != std::string_view::npos;
}

/// Whether a conda request has the word in the name or the build of one of torch's packages.
bool asks_for(const TargetSpec& spec, std::string_view word) {
    return std::ranges::any_of(spec.requests.conda, [&](const conda::MatchSpec& request) {
        return (!family_project(request.name).empty() || request.name == "cpuonly") &&
               (mentions(request.name, word) || mentions(request.build, word));
    });
}

} // namespace

std::set<std::string> family() {
    std::set<std::string> names{"torch"};
    for (const TorchCompanion& companion : torch_companions()) {
        if (in_family(companion.name)) {
            names.insert(companion.name);
        }
    }
    return names;
}

bool in_family(std::string_view project) {
    return project == "torch" || find_torch_companion(project) != nullptr;
}

std::string family_project(std::string_view conda_name) {
    for (const std::string_view ending : {"-base", "-cpu", "-gpu"}) {
        conda_name.remove_suffix(conda_name.ends_with(ending) ? ending.size() : 0);
    }
    if (conda_name == "pytorch" || conda_name == "libtorch") {
        return "torch";
    }
    return conda_name != "torch" && in_family(conda_name) ? std::string(conda_name) : "";
}

bool is_family_request(const conda::MatchSpec& request) {
    return !family_project(request.name).empty() && request.name != "libtorch";
}

std::vector<pypi::Requirement> stated_about(std::string_view project, const TargetSpec& spec) {
    std::vector<pypi::Requirement> stated;
    for (const auto* list :
         {&spec.requests.pypi, &spec.policy.constraints, &spec.policy.overrides}) {
        std::ranges::copy_if(*list, std::back_inserter(stated),
                             [&](const auto& each) { return each.name == project; });
    }
    return stated;
}

bool is_given_by_url(std::string_view project, const TargetSpec& spec) {
    return std::ranges::any_of(stated_about(project, spec),
                               [](const auto& each) { return !each.url.empty(); });
}

bool has_own_source(const std::string& project, const TargetSpec& spec, Sources& sources) {
    const auto lists_it = [&](const std::string& source) {
        return !sources.index(source).files(project).empty();
    };
    return is_given_by_url(project, spec) || spec.sources.package_index.contains(project) ||
           std::ranges::any_of(find_links_sources(spec.sources), lists_it);
}

std::string command_to_add_torch(const TargetSpec& spec, const std::string& version) {
    const auto has_torch = [](const Requests& requests) {
        return std::ranges::count(requests.pypi, "torch", &pypi::Requirement::name) > 0;
    };
    const auto group =
        std::ranges::find_if(spec.groups, [&](const auto& each) { return has_torch(each.second); });
    const bool is_grouped = group != spec.groups.end() && !has_torch(ungrouped_requests(spec));
    return fmt::format("lockstep add --target {}{} torch=={}", shell_quote(spec.name),
                       is_grouped ? " --group " + group->first : "", version);
}

bool has_only_pypi(const TargetSpec& spec) {
    return spec.sources.indexes == std::vector<std::string>{"pypi"};
}

pypi::Version release_of(const LockedPackage& package) {
    return package.version.pep440().value_or(pypi::Version()).without_local();
}

Level series_of(const pypi::Version& version) {
    return {static_cast<unsigned>(version.number(0)), static_cast<unsigned>(version.number(1))};
}

std::string_view variant_of_index(std::string_view source) {
    const std::string_view variant = source.substr(source.rfind('-') + 1);
    return source.starts_with("pytorch-") && is_variant(variant) ? variant : "";
}

bool is_gpu_index(std::string_view source) {
    return !variant_of_index(source).empty() && variant_of_index(source) != "cpu";
}

std::string variant_of_torch(const LockedPackage& torch, const TargetSpec& spec) {
    if (torch.is_conda()) {
        return BuildLabel::read(torch.conda()->build).variant;
    }
    const std::string local = torch.version.pep440().value_or(pypi::Version()).local();
    if (std::string labelled = BuildLabel::read(local).variant; !labelled.empty()) {
        return labelled;
    }
    if (const std::string_view variant = variant_of_index(torch.source); !variant.empty()) {
        return std::string(variant);
    }
    const auto requirements = transformed(torch.requirements, &LockedRequirement::parse);
    const std::string required = variant_required_by(requirements);
    std::string on_pypi =
        pypi_variant(TorchTable(spec.policy.torch_builds), series_of(release_of(torch)),
                     spec.facts.platform, requirements);
    if (torch.source == "pypi") {
        return on_pypi;
    }
    // A site's own build has a label, or is no manylinux wheel. So this is a copy of PyPI's.
    const bool is_copy = local.empty() && torch.kind() == PackageKind::wheel &&
                         mentions(pypi::wheel_tags(torch.file()->name), "manylinux");
    return required.empty() && is_copy && on_pypi == "cpu" ? on_pypi : required;
}

std::string conda_objection(const conda::Record& record, const TargetSpec& spec) {
    // The other packages of the family pin these to a build of their own kind.
    if (record.name != "pytorch" && record.name != "pytorch-base" && record.name != "libtorch") {
        return "";
    }
    const std::size_t cuda = record.build.find("cuda");
    if (cuda == std::string::npos && !mentions(record.build, "gpu")) {
        const bool asked = spec.policy.torch_backend == "cpu" || asks_for(spec, "cpu");
        return has_gpu(spec.facts) && mentions(record.build, "cpu") && !asked
                   ? "a CPU build would not use the target's GPU, and no other build fits"
                   : "";
    }
    if (!spec.facts.cuda) {
        return asks_for(spec, "cuda") || asks_for(spec, "gpu")
                   ? ""
                   : "a CUDA build is not for a target without `cuda`, and no other build fits";
    }
    if (spec.policy.torch_backend == "cpu") {
        return "`torch-backend` asks for a CPU build, and none fits";
    }
    const auto version = cuda == std::string::npos
                             ? std::nullopt
                             : leading_toolkit_version(record.build.substr(cuda + 4));
    const std::string why = version ? cuda_objection(*version, spec.facts) : "";
    return why.empty()
               ? ""
               : fmt::format("the build for CUDA {} {}", version.value_or(Level{}).str(), why);
}

} // namespace lockstep::resolver::torch
