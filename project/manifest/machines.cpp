#include "project/manifest/machines.hpp"

#include "base/text.hpp"
#include "lockfiles/manifest/edits.hpp"
#include "lockfiles/target_choice.hpp"
#include "platforms/probe/hazards.hpp"
#include "platforms/probe/host_report.hpp"
#include "project/manifest/change.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

HostProbe probe_of(const std::optional<std::string>& host_file, Variables variables) {
    if (host_file) {
        // Read here first, so that a failure does not blame the variable.
        read_host_file(*host_file);
        variables["LOCKSTEP_HOST"] = *host_file;
    }
    return HostProbe(std::move(variables));
}

/// Fills in the report's target. Gives the names of its packages, if it is locked.
std::optional<std::vector<std::string>> fit_to_project(MachineReport& report, const HostProbe& host,
                                                       const Session& session) try {
    const auto project = Project::try_find();
    if (!project) {
        return std::nullopt;
    }
    const Manifest manifest = project->read_manifest();
    const TargetChoice choice = choose_target(specs_of(manifest), session.target(), host);
    report.target = choice.name;
    report.fit = {choice.name, choice.reason};
    const auto lock = project->read_lock_if_present();
    const LockedTarget* section = lock ? lock->find(choice.name) : nullptr;
    if (section == nullptr) {
        return std::nullopt;
    }
    std::vector<std::string> names;
    std::ranges::transform(section->packages, std::back_inserter(names), &LockedPackage::name);
    return names;
} catch (const Error& failure) {
    std::vector<std::string> reasons = failure.causes();
    reasons.insert(reasons.begin(), failure.what());
    report.fit.push_back(join(reasons, "; "));
    return std::nullopt;
}

void add_accelerator_hazards(const HostReport& report, std::vector<Diagnostic>& hazards) {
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
}

std::vector<Diagnostic> doubts_about(const TargetSpec& added, const Manifest& manifest) {
    std::vector<Diagnostic> doubts;
    if (!added.facts.cuda && !added.facts.rocm &&
        to_lower(added.name).find("gpu") != std::string::npos) {
        doubts.push_back(
            {"no GPU was found, so `" + added.name + "` is a CPU target",
             fmt::format("login nodes often have none: delete the target from {} and run this in a "
                         "GPU job, as in `srun --gpus=1 lockstep probe --add {}`",
                         added.manifest.name, added.name)});
    }
    for (const TargetSpec& other : manifest.targets) {
        if (&other != &added && other.facts == added.facts) {
            doubts.push_back(
                {fmt::format("`{}` has the same facts as `{}`", added.name, other.name),
                 "commands will need `--target` to tell them apart; one target can serve both"});
        }
    }
    return doubts;
}

} // namespace

MachineReport describe_machine(const std::optional<std::string>& host_file,
                               const Session& session) {
    const HostProbe host = probe_of(host_file, session.variables);
    MachineReport report{
        HostReport::of(host, {{"folder", fs::current_path()}, {"cache", session.cache().root()}})};
    const auto locked = fit_to_project(report, host, session);
    report.hazards = find_hazards(session.variables, locked);
    add_accelerator_hazards(report.host, report.hazards);
    return report;
}

AddedMachine add_machine(const std::string& name, const std::optional<std::string>& host_file,
                         const Session& session) {
    const HostProbe host = probe_of(host_file, session.variables);
    const Project project = Project::find();
    AddedMachine added{host.facts()};
    const ManifestChange change(project, session);
    const std::string after =
        add_target(change.existing(), project.shown_manifest(), name, added.facts);
    const Manifest manifest = project.manifest_of(after);
    change.save(after);
    added.changed = after != change.before();
    if (added.changed) {
        added.warnings = doubts_about(*manifest.find(name), manifest);
    }
    return added;
}

} // namespace lockstep
