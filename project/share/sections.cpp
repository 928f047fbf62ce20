#include "project/share/sections.hpp"

#include "base/lists.hpp"
#include "install/build/checkouts.hpp"
#include "install/environment/generation.hpp"
#include "install/plan/choices.hpp"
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

void require_locked_choices(const TargetSpec& spec, const fs::path& prefix) {
    const InstallChoices& locked = spec.environment.choices;
    const auto record = read_generation_record(prefix);
    const InstallChoices used = record ? overlaid(record->options.choices, locked) : locked;
    // The options of `sync` end when the manifest's own choices change.
    if (used == locked ||
        read_installed_target(prefix).value_or(LockedTarget{}).spec.environment.choices != locked) {
        return;
    }
    std::string lines;
    for (const auto& [key, list] :
         {std::pair("allow-link-scripts", &InstallChoices::allow_link_scripts),
          {"skip-link-scripts", &InstallChoices::skip_link_scripts},
          {"prefer-files-from", &InstallChoices::prefer_files_from}}) {
        if (used.*list != locked.*list) {
            lines += '\n' + choice_line(key, used.*list, {});
        }
    }
    throw Error(ErrorCode::conflict,
                fmt::format("your choices for target `{}` would stay behind", spec.name),
                {"its environment has them from options of `sync`, which the lock does not hold"},
                fmt::format("set this {} and run `lockstep lock`:{}", spec.manifest.top(), lines));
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

void require_nothing_left_behind(const LockedTarget& section, const Project& project,
                                 const Session& session) {
    require_unedited_checkouts(section,
                               session.supply(session.sources(section.spec, project.directory())));
    if (path_exists(project.manifest_path())) {
        require_locked_choices(section.spec, prefix_in_project(project, section.spec.name).path());
    }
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
