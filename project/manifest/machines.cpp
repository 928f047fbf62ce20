#include "project/manifest/machines.hpp"

#include "base/text.hpp"
#include "lockfiles/manifest/edits.hpp"
#include "lockfiles/target_choice.hpp"
#include "platforms/probe/hazards.hpp"
#include "platforms/probe/host_report.hpp"
#include "platforms/torch_choice.hpp"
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
    const auto project = session.try_project();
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
    if (auto gpu = report.accelerators.unusable_gpu()) {
        hazards.push_back(std::move(*gpu));
    }
    const Poplar& poplar = report.accelerators.poplar;
    if (!poplar.ipus.empty() && poplar.sdk.empty()) {
        hazards.push_back(
            {"there are IPUs but no Poplar SDK was found", "set `POPLAR_SDK` to the SDK's folder"});
    }
}

std::vector<Diagnostic> doubts_about(const TargetSpec& added, const Manifest& manifest) {
    std::vector<Diagnostic> doubts;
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
    MachineReport report{HostReport::of(
        host, {{"folder", session.start_folder()}, {"cache", session.cache().root()}})};
    const auto locked = fit_to_project(report, host, session);
    report.hazards = find_hazards(session.variables, locked);
    add_accelerator_hazards(report.host, report.hazards);
    return report;
}

void reject_lost_gpu(const HostProbe& host, const TargetFacts& facts, const std::string& name,
                     std::string_view option) {
    const std::string words = to_lower(name);
    if (has_gpu(facts) || contains_any(words, {"cpu", "nogpu", "no-gpu", "no_gpu"})) {
        return;
    }
    const std::string outcome =
        fmt::format("{} would be a CPU target", name.empty() ? "this machine" : "`" + name + "`");
    if (const auto gpu = host.unusable_gpu()) {
        throw Error(ErrorCode::unsupported, "the GPU cannot be used, so " + outcome, {gpu->message},
                    fmt::format("{}\nto do without the GPU, run this again with `{} {}cpu`",
                                gpu->hint, option, name.empty() ? "" : name + "-"));
    }
    if (contains_any(words, {"gpu", "cuda", "rocm"})) {
        throw Error(ErrorCode::unsupported, "no GPU was found, so " + outcome, {},
                    fmt::format("login nodes often have none; once you have a project, add the "
                                "target in a GPU job: `srun --gpus=1 lockstep probe --add {}`",
                                name));
    }
}

AddedMachine add_machine(const std::string& name, const std::optional<std::string>& host_file,
                         const Session& session) {
    const HostProbe host = probe_of(host_file, session.variables);
    const Project project = session.project();
    AddedMachine added{host.facts()};
    const ManifestChange change(project, session);
    const std::string after =
        add_target(change.existing(), project.shown_manifest(), name, added.facts);
    const Manifest manifest = project.manifest_of(after);
    reject_lost_gpu(host, added.facts, name, "--add");
    change.save(after);
    added.changed = after != change.before();
    if (added.changed) {
        added.warnings = doubts_about(*manifest.find(name), manifest);
    }
    return added;
}

} // namespace lockstep
