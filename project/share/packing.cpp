#include "project/share/packing.hpp"

#include "project/environment/placement.hpp"
#include "project/share/sections.hpp"

#include <algorithm>

namespace lockstep {

FetchOutcome fetch_into_cache(LockTrust trust, deploy::Archives archives, const Session& session) {
    const Project project = session.project();
    const auto sections = choose_locked_targets(project, session.targets(), trust, session);
    // A single file is made of archives, and is to save the cache's inodes too.
    const auto single_files = std::ranges::count_if(sections, [&](const LockedTarget& section) {
        return placement_of(placement_settings_in(project.directory(), section.spec.name), session)
            .is_single_file.value_or(false);
    });
    if (single_files > 0) {
        archives =
            single_files == std::ssize(sections) ? deploy::Archives::only : deploy::Archives::all;
    }
    return {
        deploy::fetch_targets(with_supplies(sections, project, session), archives, session.dry_run),
        section_names(sections)};
}

PackOutcome pack_project(const PackOptions& options, const Session& session) {
    const Project project = session.project();
    refuse_own_file(options.out, project);
    const auto sections =
        choose_locked_targets(project, session.targets(), options.trust, session, options.groups);
    for (const LockedTarget& section : sections) {
        require_nothing_left_behind(section, project, session);
    }
    return {deploy::write_pack(options.out, with_supplies(sections, project, session),
                               options.with_program, session.dry_run),
            section_names(sections)};
}

} // namespace lockstep
