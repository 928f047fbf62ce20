#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/manifest_change.hpp"
#include "lockfiles/manifest/edits.hpp"
#include "lockfiles/target_choice.hpp"
#include "platforms/probe/hazards.hpp"
#include "platforms/probe/host_report.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::cli {
namespace {

using Words = std::vector<std::string>;

std::string phrases(Words parts) {
    std::erase(parts, "");
    return join(parts, ", ");
}

std::string labelled(const std::string& label, const std::string& value) {
    return value.empty() ? "" : label + " " + value;
}

std::string level_text(const std::optional<Level>& level) {
    return level ? level->str() : "";
}

/// "4 x A100" for each kind of device.
Words counted(const Words& devices) {
    Words kinds;
    for (auto device = devices.begin(); device != devices.end(); ++device) {
        if (std::find(devices.begin(), device, *device) == device) {
            kinds.push_back(
                fmt::format("{} x {}", std::count(device, devices.end(), *device), *device));
        }
    }
    return kinds;
}

std::string nvidia_text(const NvidiaDriver& driver) {
    Words devices;
    for (const NvidiaGpu& gpu : driver.gpus) {
        devices.push_back(fmt::format(
            "{} ({})", gpu.name,
            phrases({"capability " + gpu.capability.str(),
                     gpu.memory == 0 ? ""
                                     : fmt::format("{:.0f} GiB", static_cast<double>(gpu.memory) /
                                                                     (1U << 30))})));
    }
    return phrases({devices.empty() ? "no GPU" : phrases(counted(devices)),
                    labelled("driver", driver.version),
                    labelled("CUDA up to", level_text(driver.cuda))});
}

std::string slurm_text(const HostReport& report) {
    if (!report.job) {
        return report.has_slurm ? "installed; this is not a job, so perhaps a login node" : "";
    }
    return phrases({"job " + report.job->id, labelled("cluster", report.job->cluster),
                    labelled("partition", report.job->partition),
                    labelled("nodes", report.job->nodes)});
}

using Rows = std::vector<std::pair<std::string, std::string>>;

Rows described_rows(const HostReport& report) {
    const TargetFacts& facts = report.facts;
    return {{"facts from", report.described_by}, {"platform", to_string(facts.platform)},
            {"glibc", level_text(facts.glibc)},  {"cpu", facts.cpu},
            {"cuda", level_text(facts.cuda)},    {"gpu", phrases(to_strings(facts.gpu))},
            {"rocm", level_text(facts.rocm)},    {"ipu", facts.ipu}};
}

Rows probed_rows(const HostReport& report) {
    const auto& [nvidia, rocm, poplar] = report.accelerators;
    Rows rows{
        {"host", phrases({report.host_name, report.system, labelled("kernel", report.kernel)})},
        {"platform", to_string(report.facts.platform)},
        {"glibc", level_text(report.facts.glibc)},
        {"cpu", phrases({report.facts.cpu, report.processor.model, count_of(report.cores, "core"),
                         join(report.processor.features, " ")})},
        {"nvidia", nvidia_text(nvidia)},
        {"amd", phrases({phrases(counted(rocm.gpus)), labelled("ROCm", level_text(rocm.version))})},
        {"ipu", phrases({poplar.ipus, labelled("Poplar SDK", poplar.version),
                         labelled(poplar.enabled ? "enabled from" : "in", poplar.sdk.string())})},
        {"slurm", slurm_text(report)}};
    for (const FileSystem& place : report.file_systems) {
        rows.emplace_back(place.role, phrases({place.path.string(), labelled("on", place.type)}));
    }
    return rows;
}

/// What the surrounding project, if any, means for this machine.
struct Fit {
    std::string target;
    std::string words;
    std::optional<Words> locked;
};

Fit project_fit(const Invocation& invocation, const HostProbe& host) {
    Fit fit;
    const auto project = Project::try_find(fs::current_path());
    try {
        if (project) {
            const Manifest manifest = project->read_manifest();
            const TargetChoice choice =
                choose_target(specs_of(manifest), invocation.target(), host);
            fit = {choice.name, phrases({choice.name, choice.reason})};
            const auto lock = project->read_lock_if_present();
            if (const LockedTarget* section = lock ? lock->find(choice.name) : nullptr) {
                for (fit.locked.emplace(); const LockedPackage& package : section->packages) {
                    fit.locked->push_back(package.name);
                }
            }
        }
    } catch (const Error& failure) {
        // A machine can be described whatever state the project is in.
        Words reasons = failure.causes();
        reasons.insert(reasons.begin(), failure.what());
        fit.words = phrases({fit.words, join(reasons, "; ")});
    }
    return fit;
}

std::vector<Hazard> hazards_of(const HostReport& report, const Variables& variables,
                               const Fit& fit) {
    std::vector<Hazard> hazards = find_hazards(variables, fit.locked);
    const auto& [nvidia, rocm, poplar] = report.accelerators;
    if (!nvidia.problem.empty()) {
        hazards.push_back({"the NVIDIA driver does not answer: " + nvidia.problem,
                           "if `nvidia-smi` fails too, tell the machine's administrators"});
    }
    if (!rocm.gpus.empty() && !rocm.version) {
        hazards.push_back({"there are AMD GPUs but no ROCm was found",
                           "load the `rocm` module, or set `ROCM_PATH`"});
    }
    if (!poplar.ipus.empty() && poplar.sdk.empty()) {
        hazards.push_back(
            {"there are IPUs but no Poplar SDK was found", "set `POPLAR_SDK` to the SDK's folder"});
    }
    return hazards;
}

void describe(Invocation& invocation, const HostProbe& host) {
    const HostReport report = HostReport::of(
        host, {{"folder", fs::current_path()}, {"cache", invocation.cache().root()}});
    const Fit fit = project_fit(invocation, host);
    Console& console = invocation.console();
    Json::Array warnings;
    const std::vector<Hazard> hazards = hazards_of(report, invocation.variables, fit);
    for (const Hazard& hazard : hazards) {
        warnings.emplace_back(Json::Object{{"message", hazard.message}, {"hint", hazard.hint}});
    }
    if (invocation.json()) {
        console.print_json(report.to_json()
                               .set("target", fit.target.empty() ? Json() : Json(fit.target))
                               .set("warnings", warnings));
    } else {
        Rows rows = report.described_by.empty() ? probed_rows(report) : described_rows(report);
        rows.emplace_back("target", fit.words);
        for (const auto& [label, text] : rows) {
            if (!text.empty()) {
                console.print(fmt::format("{:<10} {}", label, text));
            }
        }
    }
    for (const Hazard& hazard : hazards) {
        console.warning(hazard.message, hazard.hint);
    }
}

void warn_of_twins(Console& console, const Manifest& manifest, const TargetSpec& added) {
    if (!added.facts.cuda && !added.facts.rocm &&
        to_lower(added.name).find("gpu") != std::string::npos) {
        console.warning("no GPU was found, so `" + added.name + "` is a CPU target",
                        "login nodes often have none: delete the target from lockstep.toml and "
                        "run this in a GPU job, as in `srun --gpus=1 lockstep probe --add " +
                            added.name + "`");
    }
    for (const TargetSpec& other : manifest.targets) {
        if (&other != &added && other.facts == added.facts) {
            console.warning(
                fmt::format("`{}` has the same facts as `{}`", added.name, other.name),
                "commands will need `--target` to tell them apart; one target can serve both");
        }
    }
}

void add_machine(Invocation& invocation, const HostProbe& host) {
    const Project project = Project::find(fs::current_path());
    const std::string file = manifest_name(project);
    const std::string name = invocation.value("--add");
    const TargetFacts facts = host.facts();
    ProjectTurn turn(project, invocation.dry_run, invocation.console());
    ManifestChange change{.before = manifest_bytes(project)};
    change.after = add_target(*change.before, file, name, facts);
    const Manifest manifest = parse_manifest(change.after, file);
    const bool changed = change.after != change.before;
    if (!invocation.dry_run) {
        save_manifest(project, change);
    }
    turn.end();
    Console& console = invocation.console();
    const std::string what = fmt::format(
        "target `{}`: {}", name,
        phrases({to_string(facts.platform), labelled("glibc", level_text(facts.glibc)),
                 labelled("CUDA", level_text(facts.cuda)),
                 labelled("capability", list_in_words(to_strings(facts.gpu))),
                 labelled("ROCm", level_text(facts.rocm)), labelled("Poplar SDK", facts.ipu)}));
    console.status((!changed ? "Kept " : invocation.dry_run ? "Would add " : "Added ") + what);
    if (changed) {
        warn_of_twins(console, manifest, *manifest.find(name));
    }
    if (changed && !invocation.dry_run) {
        console.status("Next: run `lockstep lock` on a machine with a network");
    }
    if (invocation.json()) {
        console.print_json(facts_to_json(facts).set("target", name).set("changed", changed));
    }
}

int probe(Invocation& invocation) {
    Variables variables = invocation.variables;
    if (invocation.has("--from")) {
        // Read here first, so that a failure does not blame the variable.
        read_host_file(invocation.value("--from"));
        variables["LOCKSTEP_HOST"] = invocation.value("--from");
    }
    const HostProbe host(std::move(variables));
    if (invocation.has("--add")) {
        add_machine(invocation, host);
    } else {
        describe(invocation, host);
    }
    return exit_done;
}

} // namespace

Command probe_command() {
    return {.name = "probe",
            .summary = "Describe this machine, or add it as a target",
            .details =
                "Also warns of settings in your shell that break torch. Needs no network.\n\n"
                "Examples:\n"
                "  lockstep probe\n"
                "  srun --gpus=1 lockstep probe --add gpu\n"
                "  lockstep probe --json > node.json             (on another cluster)\n"
                "  lockstep probe --add other --from node.json   (back here)",
            .options = {{"--add", "add the machine to lockstep.toml, without locking",
                         Option::Takes::one, "NAME"},
                        {"--from", "use the output of `probe --json` in place of this machine",
                         Option::Takes::one, "FILE"}},
            .run = probe};
}

} // namespace lockstep::cli
