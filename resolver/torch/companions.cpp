#include "resolver/torch/companions.hpp"

#include "base/lists.hpp"
#include "base/url.hpp"
#include "packages/pypi/wheel_name.hpp"
#include "platforms/torch_choice.hpp"
#include "platforms/torch_companions.hpp"
#include "platforms/torch_variant.hpp"
#include "resolver/candidates/rules.hpp"
#include "resolver/torch/family.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::resolver::torch {
namespace {

/// Stands for the variant of PyPI's wheels of a release that the table lacks.
constexpr std::string_view pypis_variant = "pypi";

/// Whether a source of torch publishes builds of the companion. PyPI and conda are taken to have
/// those for the target's own device.
bool is_built_in(const std::string& source, const TorchCompanion& companion,
                 const TargetFacts& facts) {
    const std::string_view variant = variant_of_index(source);
    return contains(companion.devices, variant.empty() ? device_for(facts) : device_of(variant));
}

/// Whether a wheel is the build that its makers publish, and not a site's own.
bool is_stock(const LockedPackage& wheel) {
    return wheel.version.pep440().value_or(pypi::Version()).local().empty() ||
           !variant_of_index(wheel.source).empty();
}

/// The variant that a companion's wheel was built for, or "" if nothing tells.
std::string variant_of_companion(const LockedPackage& wheel, const LockedPackage& torch,
                                 const TargetSpec& spec) {
    const pypi::Version version = wheel.version.pep440().value_or(pypi::Version());
    std::string labelled = BuildLabel::read(version.local()).variant;
    const TorchCompanion* companion = find_torch_companion(wheel.name);
    if (!labelled.empty() || companion == nullptr) {
        return labelled;
    }
    if (wheel.source != "pypi") {
        return std::string(variant_of_index(wheel.source));
    }
    std::string of_torch = pypi_variant(TorchTable(spec.policy.torch_builds),
                                        series_of(release_of(torch)), spec.facts.platform, {});
    if (of_torch == "cpu" && contains(companion->devices, "cpu")) {
        return of_torch;
    }
    std::string own = companion->variant_on_pypi(version);
    if (torch.source == "pypi") {
        // Its makers publish that pair, even where the companion does without the GPU.
        return own == "cpu" ? "" : own;
    }
    if (!own.empty()) {
        return own;
    }
    return of_torch.empty() || of_torch == "cpu" ? std::string(pypis_variant) : of_torch;
}

/// Whether an override names this very wheel, which is how a manifest vouches for it.
bool is_vouched_for(const LockedPackage& wheel, const TargetSpec& spec) {
    return std::ranges::any_of(spec.policy.overrides, [&](const pypi::Requirement& each) {
        return wheel.name == each.name && (!each.url.empty() || each.specifiers.is_pin());
    });
}

} // namespace

/// A wheel that does not go with the solution's torch.
struct Companions::Stray {
    const LockedPackage* wheel = nullptr;
    std::string variant; ///< its own, or ""
    std::string needed;
};

void Companions::tie(const std::string& project, const std::string& source,
                     ResolveRequest& request) const {
    if (has_own_source(project, stated_, sources_)) {
        return;
    }
    if (source == torch_from_conda) {
        request.conda_only.insert(project);
    } else {
        request.spec.sources.package_index[project] = source;
    }
}

void Companions::tie_all(const std::string& source, ResolveRequest& request) const {
    for (const TorchCompanion& companion : torch_companions()) {
        if (is_built_in(source, companion, stated_.facts) &&
            !stated_.build_of(companion.name).from_source) {
            tie(companion.name, source, request);
        }
    }
}

void Companions::tie_parts(const std::string& source, ResolveRequest& request) const {
    if (!is_gpu_index(source)) {
        return;
    }
    // PyPI has triton too, and serves where the index does not.
    if (!sources_.index(source).files("triton").empty()) {
        tie("triton", source, request);
    }
    for (const std::string& part : torch_parts()) {
        tie(part, source, request);
    }
}

/// The variant that a project must be built for beside a variant of torch; "" if any will do.
std::string Companions::variant_needed(const std::string& project,
                                       const std::string& of_torch) const {
    const TorchCompanion* companion = find_torch_companion(project);
    if (companion == nullptr || of_torch.empty()) {
        return of_torch;
    }
    const bool is_built = contains(companion->devices, device_of(of_torch));
    if (contains(companion->devices, "cpu")) {
        return is_built ? of_torch : "cpu";
    }
    // All that it compiles is for GPUs, and it loads without that.
    return is_built && has_gpu(stated_.facts) ? of_torch : "";
}

/// A CPU build loads beside any torch, but would leave a GPU idle.
bool Companions::serves(const std::string& variant, const std::string& needed) const {
    return variant.empty() || needed.empty() || is_same_variant(variant, needed) ||
           (variant == "cpu" && !has_gpu(stated_.facts));
}

/// The releases of a project in the index or channel that torch comes from.
std::vector<pypi::Version> Companions::releases_beside(const LockedPackage& torch,
                                                       const std::string& project) const {
    std::vector<pypi::Version> releases;
    if (torch.is_conda()) {
        const conda::ProjectNames names(stated_.sources.conda_names);
        for (const std::string& name : names.conda_names_of(project)) {
            for (const conda::Record& record :
                 sources_.channel(torch.source).records(to_string(stated_.facts.platform), name)) {
                releases.push_back(project_version(record.version));
            }
        }
    } else if (!torch.url && !torch.source.str().starts_with(find_links_prefix)) {
        for (const pypi::IndexFile& file : sources_.index(torch.source).files(project)) {
            if (const auto version = pypi::file_version(file.filename, project)) {
                releases.push_back(version->without_local());
            }
        }
    }
    return releases;
}

/// Whether a companion should come from torch's source, whatever variant it seems to be.
bool Companions::belongs_with(const LockedPackage& torch, const LockedPackage& wheel) const {
    const TorchCompanion* companion = find_torch_companion(wheel.name);
    if (companion == nullptr || wheel.url || wheel.source == torch.source ||
        torch.source == "pypi" || !is_stock(wheel) ||
        has_own_source(wheel.name, stated_, sources_)) {
        return false;
    }
    // conda's torch is a build of its own, which no stock wheel was compiled against.
    return (torch.is_conda() && is_built_in(torch.source, *companion, stated_.facts)) ||
           contains(releases_beside(torch, wheel.name), release_of(wheel));
}

std::vector<Companions::Stray> Companions::strays_in(const LockedTarget& target) const {
    const LockedPackage& torch = *installer_of(target.packages, "torch");
    const std::string of_torch = variant_of_torch(torch, stated_);
    std::vector<Stray> strays;
    for (const LockedPackage& wheel : target.packages) {
        if (wheel.kind() != PackageKind::wheel || &wheel == &torch ||
            is_vouched_for(wheel, stated_)) {
            continue;
        }
        const pypi::Version version = wheel.version.pep440().value_or(pypi::Version());
        if (!in_family(wheel.name) && !BuildLabel::read(version.local()).torch) {
            continue;
        }
        Stray stray{&wheel, variant_of_companion(wheel, torch, stated_),
                    variant_needed(wheel.name, of_torch)};
        if (!serves(stray.variant, stray.needed) || belongs_with(torch, wheel)) {
            strays.push_back(std::move(stray));
        }
    }
    return strays;
}

/// Rules out the stray's builds for other variants, and takes it from where the right one is.
void Companions::bind(const Stray& stray, const LockedPackage& torch,
                      ResolveRequest& request) const {
    const std::string project = stray.wheel->name;
    request.object_to_release = [this, project, needed = stray.needed,
                                 others = request.object_to_release](const std::string& name,
                                                                     const pypi::Version& version) {
        const std::string variant = BuildLabel::read(version.local()).variant;
        if (name == project && !serves(variant, needed)) {
            return fmt::format("built for `{}`, where `{}` is needed", variant, needed);
        }
        return others ? others(name, version) : std::string();
    };
    const TorchCompanion* companion = find_torch_companion(project);
    if (companion == nullptr || !is_stock(*stray.wheel)) {
        return;
    }
    const std::string& backend = stated_.policy.torch_backend;
    if (torch.is_conda()) {
        tie(project, std::string(torch_from_conda), request);
    } else if (belongs_with(torch, *stray.wheel) ||
               (stray.wheel->source != torch.source &&
                is_built_in(torch.source, *companion, stated_.facts) &&
                !releases_beside(torch, project).empty())) {
        tie(project, torch.source, request);
    } else if (backend == "auto" ? has_only_pypi(stated_) : backend != "pypi") {
        tie(project, "pytorch-" + stray.needed, request);
    } else if (torch.source == "pypi") {
        hold_torch_to(stray, request);
    }
}

/// For a stray that has nowhere else to come from: rules out the releases of PyPI's torch that it
/// does not serve, since each release there has one variant.
void Companions::hold_torch_to(const Stray& stray, ResolveRequest& request) const {
    request.object_to_release = [this, table = TorchTable(stated_.policy.torch_builds),
                                 project = stray.wheel->name.str(), variant = stray.variant,
                                 others = request.object_to_release](const std::string& name,
                                                                     const pypi::Version& version) {
        if (name == "torch") {
            const std::string of_torch =
                pypi_variant(table, series_of(version), stated_.facts.platform, {});
            if (of_torch.empty() || !serves(variant, variant_needed(project, of_torch))) {
                return fmt::format("not the `{}` build that {} needs", variant, project);
            }
        }
        return others ? others(name, version) : std::string();
    };
}

TorchSolve Companions::refusal(const Stray& stray, const LockedPackage& torch) const {
    const LockedPackage& wheel = *stray.wheel;
    const std::string of_torch = variant_of_torch(torch, stated_);
    const bool is_known = !serves(stray.variant, stray.needed) && stray.variant != pypis_variant;
    Conflict conflict{
        .requests = transformed(stated_about(wheel.name, stated_),
                                [](pypi::Requirement each) {
                                    each.url = without_credentials(each.url);
                                    return each.str();
                                }),
        .causes = {fmt::format("torch {} from `{}` is {}", torch.version, torch.source,
                               !is_known && (torch.is_conda() || of_torch.empty())
                                   ? std::string("a build of that source's own")
                                   : fmt::format("the `{}` build", of_torch)),
                   fmt::format("{} {} from `{}` was compiled for {}, and no build of it fits",
                               wheel.name, wheel.version, wheel.source,
                               is_known ? fmt::format("the `{}` build", stray.variant)
                                        : std::string("another build"))},
        .hint = stray_hint(wheel.name, stated_),
        .packages = {"torch", wheel.name.str()}};
    const auto toolkit = toolkit_of(stray.variant);
    const bool names_an_index = stray.variant == "cpu" || (toolkit && toolkit->major > 1);
    return {.resolution = std::move(conflict),
            .remedies = Remedies::precede_hint,
            .strays = {wheel.name.str()},
            .strays_variant = names_an_index ? stray.variant : ""};
}

TorchSolve Companions::fit(ResolveRequest request, Resolution resolution) const {
    request.explain = false;
    std::set<std::string> bound;
    while (const LockedPackage* torch = torch_in(resolution)) {
        const std::vector<Stray> strays = strays_in(std::get<Solution>(resolution).target);
        if (strays.empty()) {
            break;
        }
        // One at a time, so that the one without a build can be named.
        const Stray& stray = strays.front();
        if (!bound.insert(stray.wheel->name).second) {
            return refusal(stray, *torch);
        }
        bind(stray, *torch, request);
        Resolution next = resolve(request, sources_, reporter_);
        if (torch_in(next) == nullptr) {
            return refusal(stray, *torch);
        }
        resolution = std::move(next);
    }
    return {std::move(resolution)};
}

std::vector<std::string> Companions::missing_from(const std::string& source,
                                                  ResolveRequest untied) const {
    untied.identify_files = false;
    untied.explain = false;
    const Resolution resolution = resolve(untied, sources_, reporter_);
    std::vector<std::string> missing;
    if (const auto* solution = std::get_if<Solution>(&resolution)) {
        for (const LockedPackage& package : solution->target.packages) {
            const TorchCompanion* companion = find_torch_companion(package.name);
            if (companion != nullptr && is_built_in(source, *companion, stated_.facts) &&
                !package.is_conda() && package.source != source &&
                !has_own_source(package.name, stated_, sources_)) {
                missing.push_back(package.name);
            }
        }
    }
    return missing;
}

std::string stray_hint(const std::string& project, const TargetSpec& spec) {
    return fmt::format("name a source with a build of `{}` for this torch in `find-links` or `{}`, "
                       "or set `from-source = true` under `{}`",
                       project, spec.manifest.heading("package-index"),
                       spec.manifest.heading("build." + project));
}

} // namespace lockstep::resolver::torch
