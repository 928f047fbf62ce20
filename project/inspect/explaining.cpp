#include "project/inspect/explaining.hpp"

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/lists.hpp"
#include "base/os/workers.hpp"
#include "base/text.hpp"
#include "compare/variance/experiments.hpp"
#include "compare/variance/releases.hpp"
#include "lockfiles/spec/settings.hpp"
#include "platforms/probe/host.hpp"
#include "platforms/torch_choice.hpp"
#include "project/project.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

constexpr std::size_t parallel_columns = 8;

/// `--on` is read as a manifest's target is, so it has the same checks and defaults.
TargetSpec parse_machine(const std::string& text) {
    const std::vector<std::string> keys{"platform", "glibc", "python", "macos", "name"};
    std::map<std::string, std::string> values{{"platform", "linux-64"}, {"name", text}};
    for (const std::string_view part : split(text, ',')) {
        const std::size_t equals = part.find('=');
        const std::string key =
            equals == std::string_view::npos ? "platform" : to_lower(trim(part.substr(0, equals)));
        if (!contains(keys, key)) {
            throw Error(ErrorCode::usage, fmt::format("`--on` has no key `{}`", key),
                        {"pip looks only at the platform, `glibc` or `macos`, and `python`; never "
                         "at a GPU"},
                        "write a machine as `linux-aarch64,glibc=2.28,python=3.12,name=arm`");
        }
        values[key] = trim(part.substr(equals + 1));
    }
    std::string toml = "[targets.machine]\n";
    for (const auto& [key, value] : values) {
        toml += key == "name" ? "" : key + " = " + Json(value).dump() + "\n";
    }
    TargetSpec spec = parse_manifest(toml, "--on").targets[0];
    spec.name = values["name"];
    return spec;
}

/// pip needs one Python, so a range stands for the version that is locked.
std::vector<TargetSpec> manifest_machines(const Project& project, const Session& session) {
    const Manifest manifest = project.read_manifest();
    std::vector<TargetSpec> specs = manifest.targets;
    const std::string only = target_named(manifest, session.target());
    std::erase_if(specs, [&](const auto& spec) { return !only.empty() && spec.name != only; });
    for (TargetSpec& spec : specs) {
        if (spec.python.empty() || !is_digit(spec.python[0])) {
            const auto lock = project.read_lock_if_present();
            const LockedTarget* locked = lock ? lock->find(spec.name) : nullptr;
            spec.python = locked != nullptr ? python_or_blank(*locked) : spec.python;
        }
    }
    return specs;
}

std::vector<TargetSpec> machines(const std::optional<Project>& project,
                                 const ExplainOptions& options, const Session& session) {
    const bool has_manifest = project && project->has_manifest();
    if (options.machines.empty() && has_manifest) {
        return manifest_machines(*project, session);
    }
    if (options.machines.empty() && !session.target().empty()) {
        throw Error(ErrorCode::usage, fmt::format("there is no target `{}`", session.target()),
                    {fmt::format("no {} is in this folder or above it", ManifestFile().name)},
                    "describe the machine instead, as in `--on linux-64,glibc=2.17`");
    }
    const TargetSpec shared = has_manifest ? project->read_manifest().shared : TargetSpec{};
    std::vector<TargetSpec> specs;
    for (const std::string& text : options.machines) {
        const TargetSpec machine = parse_machine(text);
        TargetSpec& spec = specs.emplace_back(shared);
        spec.name = machine.name;
        spec.facts = machine.facts;
        spec.python = !machine.python.empty()  ? machine.python
                      : options.python.empty() ? shared.python
                                               : parse_python_setting(options.python);
    }
    if (specs.empty()) {
        specs.push_back({.name = "here", .facts = HostProbe(session.variables).basic_facts()});
    }
    return specs;
}

/// Keeps only what plain pip would be told.
TargetSpec as_pip_sees(const TargetSpec& target, const ExplainOptions& options) {
    const bool is_overridden = !options.python.empty() && options.machines.empty();
    TargetSpec spec{
        .name = target.name,
        .facts = TargetFacts{target.facts.platform, target.facts.glibc, target.facts.macos},
        .python = is_overridden           ? parse_python_setting(options.python)
                  : target.python.empty() ? default_python
                                          : target.python,
        .sources =
            SourceSettings{.indexes =
                               options.indexes.empty() ? target.sources.indexes : options.indexes,
                           .find_links = options.find_links.empty() ? target.sources.find_links
                                                                    : options.find_links,
                           .addresses = target.sources.addresses,
                           .credentials = target.sources.credentials},
        .manifest = target.manifest};
    if (options.requests.empty()) {
        spec.requests.pypi = target.requests.pypi;
    }
    for (const std::string& request : options.requests) {
        spec.requests.pypi.push_back(pypi::Requirement::parse(request));
    }
    if (spec.requests.pypi.empty()) {
        throw Error(ErrorCode::usage, "there is nothing to explain", {},
                    "name a package, as in `lockstep explain torch`");
    }
    return spec;
}

std::vector<TargetSpec> column_specs(const std::optional<Project>& project,
                                     const ExplainOptions& options, const Session& session) {
    const std::vector<TargetSpec> targets = machines(project, options, session);
    std::vector<TargetSpec> specs;
    for (const TargetSpec& target : targets) {
        if (options.dates.empty()) {
            specs.push_back(as_pip_sees(target, options));
        }
        for (const std::string& date : options.dates) {
            TargetSpec& spec = specs.emplace_back(as_pip_sees(target, options));
            spec.name = targets.size() == 1 ? date : spec.name + " at " + date;
            if (date != "now") {
                spec.policy.exclude_newer = Timestamp::parse(date);
            }
        }
    }
    return specs;
}

std::string torch_variant(const LockedTarget& target) {
    const LockedPackage* torch = installer_of(target.packages, "torch");
    if (torch == nullptr) {
        return "";
    }
    const auto version = pypi::Version::parse(torch->version.str());
    if (!version.local().empty() || torch->source != "pypi" || version.release_size() < 2) {
        return version.local();
    }
    const TorchTable table;
    const Level series{static_cast<unsigned>(version.number(0)),
                       static_cast<unsigned>(version.number(1))};
    for (const TorchBuild* build : table.builds(series, target.spec.facts.platform)) {
        if (build->on_pypi) {
            return build->variant;
        }
    }
    return "";
}

/// Speaks only of versions that the request itself allows.
std::vector<diff::Cause> passed_over(const pip::Prediction& prediction, Sources& sources) {
    const diff::Circumstances side(prediction.result);
    std::vector<pypi::Requirement> requests = prediction.result.target.spec.requests.pypi;
    if (prediction.failure) {
        const auto& unmet = prediction.failure->unmet;
        requests = unmet ? std::vector{*unmet} : std::vector<pypi::Requirement>{};
    }
    std::vector<diff::Cause> causes;
    for (const pypi::Requirement& request : requests) {
        const auto name = PackageName::of_project(request.name);
        const LockedPackage* chosen = installer_of(prediction.result.target.packages, name);
        if (chosen == nullptr && !prediction.failure) {
            continue;
        }
        const auto runs = variance::newer_releases(
            chosen != nullptr ? diff::Artifact::of(*chosen)
                              : diff::Artifact{name, pypi::Version(), name},
            side, sources);
        if (chosen == nullptr && runs.empty()) {
            causes.push_back(
                {diff::Factor::source, "no index has a release of `" + request.name + "`"});
        }
        for (variance::PassedOver run : runs) {
            std::erase_if(run.versions, [&](const std::string& version) {
                return !request.specifiers.contains(pypi::Version::parse(version));
            });
            if (run.versions.empty()) {
                continue;
            }
            if (run.causes.empty() &&
                contains(prediction.rejected, request.name + " " + run.versions[0])) {
                run.causes = {{diff::Factor::dependency,
                               "is given up, since its requirements cannot all be met"}};
            }
            for (const diff::Cause& cause : run.causes) {
                causes.push_back({cause.factor, fmt::format("{}: {} {}", request.name,
                                                            run.subject(), cause.detail)});
            }
        }
    }
    return causes;
}

const PipColumn* most_alike(const std::vector<PipColumn>& columns, std::size_t place) {
    const PipColumn* best = nullptr;
    std::size_t fewest = SIZE_MAX;
    for (std::size_t i = 0; i < place; ++i) {
        const auto count =
            diff::differing_factors(columns[i].prediction.result, columns[place].prediction.result)
                .size();
        // Dates read best in their sequence, and machines against the first.
        const bool is_previous_date =
            i + 1 == place && columns[i].prediction.result.target.spec.policy.exclude_newer;
        if (!columns[i].prediction.failure &&
            (count < fewest || (count == fewest && is_previous_date))) {
            best = &columns[i];
            fewest = count;
        }
    }
    return best;
}

} // namespace

Explanation explain_pip(const ExplainOptions& options, const Session& session) {
    const auto project = session.try_project();
    const fs::path directory = session.project_or_here().directory();
    const variance::SourcesOf sources_of = [&](const TargetSpec& spec) -> Sources& {
        return session.sources(spec, directory);
    };
    const std::vector<TargetSpec> specs = column_specs(project, options, session);
    const auto sources = transformed(specs, [&](const auto& spec) { return &sources_of(spec); });
    Explanation explanation{std::vector<PipColumn>(specs.size())};
    auto& columns = explanation.columns;
    parallel_for(
        specs.size(),
        [&](std::size_t i) {
            columns[i].prediction = pip::predict(specs[i], *sources[i]);
            columns[i].torch_variant = torch_variant(columns[i].prediction.result.target);
            columns[i].passed_over = passed_over(columns[i].prediction, *sources[i]);
        },
        parallel_columns);
    for (std::size_t i = 1; i < columns.size(); ++i) {
        if (const PipColumn* base = most_alike(columns, i);
            base != nullptr && !columns[i].prediction.failure) {
            explanation.comparisons.push_back(
                diff::compare(base->prediction.result, columns[i].prediction.result));
            variance::find_causes_by_experiment(explanation.comparisons.back(), sources_of);
        }
    }
    return explanation;
}

} // namespace lockstep
