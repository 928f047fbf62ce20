#include "cli/shared_sections.hpp"

#include "base/text.hpp"
#include "cli/environments.hpp"
#include "lockfiles/target_choice.hpp"
#include "project/sync_target.hpp"

#include "platforms/probe/host.hpp"
#include <fmt/format.h>

namespace lockstep::cli {
namespace {

std::set<std::string> default_sections(Invocation& invocation,
                                       const std::vector<const TargetSpec*>& specs,
                                       DefaultTargets by_default) {
    if (by_default == DefaultTargets::best_fit && specs.size() != 1) {
        try {
            const TargetChoice choice = choose_target(specs, "", HostProbe(invocation.variables));
            invocation.console().status(
                fmt::format("Using target `{}`, {}", choice.name, choice.reason));
            return {choice.name};
        } catch (const Error& failure) {
            throw failure.with_hint("say which target with `--target NAME`");
        }
    }
    std::set<std::string> names;
    for (const TargetSpec* spec : specs) {
        names.insert(spec->name);
    }
    return names;
}

} // namespace

std::vector<LockedTarget> shared_sections(Invocation& invocation, const Project& project,
                                          DefaultTargets by_default) {
    const Lock lock = project.read_lock();
    EnvironmentChoice choice;
    choice.locked = true;
    choice.frozen = invocation.has("--frozen") || !fs::exists(project.manifest_path());
    const std::vector<std::string> asked = invocation.targets();
    std::set<std::string> names(asked.begin(), asked.end());
    if (names.empty()) {
        names = choice.frozen
                    ? default_sections(invocation, specs_of(lock), by_default)
                    : default_sections(invocation, specs_of(project.read_manifest()), by_default);
    }
    std::vector<LockedTarget> sections;
    for (const std::string& name : names) {
        choice.target = name;
        sections.push_back(choose_locked_target(project, choice, true, invocation).target);
    }
    return sections;
}

Option frozen_option() {
    return {"--frozen", "use the lock as it is, without reading the manifest"};
}

std::vector<std::string> section_names(const std::vector<LockedTarget>& sections) {
    std::vector<std::string> names;
    names.reserve(sections.size());
    for (const LockedTarget& section : sections) {
        names.push_back(section.spec.name);
    }
    return names;
}

std::string sections_in_words(const std::vector<LockedTarget>& sections) {
    std::vector<std::string> names = section_names(sections);
    for (std::string& name : names) {
        name = fmt::format("`{}`", name);
    }
    return fmt::format("target{} {}", names.size() == 1 ? "" : "s", list_in_words(names));
}

} // namespace lockstep::cli
