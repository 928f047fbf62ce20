#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "platforms/probe/modules.hpp"
#include "project/manifest/machines.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::cli {
namespace {

struct ProbeOptions {
    std::optional<std::string> add;
    std::optional<std::string> from;
};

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

void suggest_modules(Console& console, const Words& modules) {
    if (!modules.empty()) {
        console.note(fmt::format("to have these modules in every build and program, write the "
                                 "ones that you need under the target:\nmodules = [\"{}\"]",
                                 join(modules, "\", \"")));
    }
}

void show_machine(Invocation& invocation, const MachineReport& machine, const Words& modules) {
    const HostReport& report = machine.host;
    Console& console = invocation.console;
    Rows rows = report.described_by.empty() ? probed_rows(report) : described_rows(report);
    rows.emplace_back("modules", join(modules, " "));
    rows.emplace_back("target", phrases(machine.fit));
    for (const auto& [label, text] : rows) {
        if (!text.empty()) {
            console.print(fmt::format("{:<10} {}", label, text));
        }
    }
    Json::Array warnings;
    for (const Diagnostic& hazard : machine.hazards) {
        console.report(hazard);
        warnings.emplace_back(Json::Object{{"message", hazard.message}, {"hint", hazard.hint}});
    }
    console.print_json(report.to_json()
                           .set("modules", modules)
                           .set("target", machine.target.empty() ? Json() : Json(machine.target))
                           .set("warnings", warnings));
}

void show_added(Invocation& invocation, const std::string& name, const AddedMachine& added) {
    const auto& [facts, changed, warnings] = added;
    Console& console = invocation.console;
    const std::string what = fmt::format(
        "target `{}`: {}", name,
        phrases({to_string(facts.platform), labelled("glibc", level_text(facts.glibc)),
                 labelled("CUDA", level_text(facts.cuda)),
                 labelled("capability", list_in_words(to_strings(facts.gpu))),
                 labelled("ROCm", level_text(facts.rocm)), labelled("Poplar SDK", facts.ipu)}));
    console.status((!changed ? "Kept " : invocation.dry_run ? "Would add " : "Added ") + what);
    for (const Diagnostic& warning : warnings) {
        console.report(warning);
    }
    if (changed && !invocation.dry_run) {
        console.status("Next: run `lockstep lock` on a machine with a network");
    }
    console.print_json(facts_to_json(facts).set("target", name).set("changed", changed));
}

int run_probe(Invocation& invocation, const ProbeOptions& options) {
    const Words modules = options.from ? Words() : loaded_modules(invocation.variables);
    if (options.add) {
        show_added(invocation, *options.add, add_machine(*options.add, options.from, invocation));
    } else {
        show_machine(invocation, describe_machine(options.from, invocation), modules);
    }
    suggest_modules(invocation.console, modules);
    return exit_done;
}

} // namespace

Command probe_command() {
    const auto o = std::make_shared<ProbeOptions>();
    return {
        .name = "probe",
        .summary = "Describe this machine, or add it as a target",
        .details = "Also warns of settings in your shell that break torch. Needs no network.\n\n"
                   "Examples:\n"
                   "  lockstep probe\n"
                   "  srun --gpus=1 lockstep probe --add gpu\n"
                   "  lockstep probe --json > node.json             (on another cluster)\n"
                   "  lockstep probe --add other --from node.json   (back here)",
        .options = {{"--add", &o->add, "add the machine to the manifest, without locking", "NAME"},
                    {"--from", &o->from,
                     "use the output of `probe --json` in place of this machine", "FILE"}},
        .run = runs(run_probe, o)};
}

} // namespace lockstep::cli
