#include "project/share/sections.hpp"

#include "base/lists.hpp"
#include "lockfiles/target_choice.hpp"
#include "platforms/probe/host.hpp"

#include <fmt/format.h>

namespace lockstep {
namespace {

std::vector<std::string> default_sections(const Session& session,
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
    return transformed(specs, &TargetSpec::name);
}

} // namespace

std::vector<LockedTarget> shared_sections(const Project& project, bool frozen,
                                          DefaultTargets by_default, const Session& session) {
    const Lock lock = project.read_lock();
    const auto trust =
        LockTrust{.locked = true, .frozen = frozen, .waits = false}.or_frozen_without_manifest(
            project);
    std::vector<std::string> names = session.targets();
    if (names.empty()) {
        names = trust.frozen
                    ? default_sections(session, specs_of(lock), by_default)
                    : default_sections(session, specs_of(project.read_manifest()), by_default);
    }
    return transformed(sort_unique(names), [&](const std::string& name) {
        return choose_locked_target(project, name, trust, session).target;
    });
}

std::vector<deploy::SuppliedTarget> with_supplies(const std::vector<LockedTarget>& sections,
                                                  const Project& project, const Session& session) {
    return transformed(sections, [&](const LockedTarget& section) {
        return deploy::SuppliedTarget{
            section, session.supply(session.sources(section.spec, project.directory()))};
    });
}

std::vector<std::string> section_names(const std::vector<LockedTarget>& sections) {
    return transformed(sections, [](const LockedTarget& section) { return section.spec.name; });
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
