#include "project/share/sections.hpp"

#include "lockfiles/target_choice.hpp"
#include "platforms/probe/host.hpp"

#include <fmt/format.h>

namespace lockstep {
namespace {

std::set<std::string> default_sections(const Session& session,
                                       const std::vector<const TargetSpec*>& specs,
                                       DefaultTargets by_default) {
    if (by_default == DefaultTargets::best_fit && specs.size() != 1) {
        try {
            const TargetChoice choice = choose_target(specs, "", HostProbe(session.variables));
            session.on_step(fmt::format("Using target `{}`, {}", choice.name, choice.reason));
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

std::vector<LockedTarget> shared_sections(const Project& project, bool frozen,
                                          DefaultTargets by_default, const Session& session) {
    const Lock lock = project.read_lock();
    const auto trust =
        LockTrust{.locked = true, .frozen = frozen, .waits = false}.or_frozen_without_manifest(
            project);
    const std::vector<std::string> asked = session.targets();
    std::set<std::string> names(asked.begin(), asked.end());
    if (names.empty()) {
        names = trust.frozen
                    ? default_sections(session, specs_of(lock), by_default)
                    : default_sections(session, specs_of(project.read_manifest()), by_default);
    }
    std::vector<LockedTarget> sections;
    for (const std::string& name : names) {
        sections.push_back(choose_locked_target(project, name, trust, session).target);
    }
    return sections;
}

std::vector<deploy::SuppliedTarget> with_supplies(const std::vector<LockedTarget>& sections,
                                                  const Project& project, const Session& session) {
    std::vector<deploy::SuppliedTarget> targets;
    targets.reserve(sections.size());
    for (const LockedTarget& section : sections) {
        targets.push_back(
            {section, session.supply(session.sources(section.spec, project.directory()))});
    }
    return targets;
}

std::vector<std::string> section_names(const std::vector<LockedTarget>& sections) {
    std::vector<std::string> names;
    names.reserve(sections.size());
    for (const LockedTarget& section : sections) {
        names.push_back(section.spec.name);
    }
    return names;
}

void refuse_own_file(const fs::path& out, const Project& project) {
    std::error_code unreadable;
    const fs::path real = fs::weakly_canonical(out, unreadable);

    for (const fs::path& own : {project.manifest_path(), project.lock_path()}) {
        if (real.filename() == own.filename() || fs::equivalent(out, own, unreadable)) {
            throw Error(ErrorCode::usage,
                        fmt::format("`{}` is the project's own file", out.string()), {},
                        "name another file with `--out`");
        }
    }
}

} // namespace lockstep
