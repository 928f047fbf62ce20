#include "project/share/packing.hpp"

#include "project/share/sections.hpp"

namespace lockstep {

FetchOutcome fetch_into_cache(LockTrust trust, deploy::Archives archives, const Session& session) {
    const Project project = Project::find();
    const auto sections = choose_locked_targets(project, session.targets(), trust, session);
    const auto bring = session.dry_run ? deploy::plan_fetch : deploy::fetch_targets;
    return {bring(with_supplies(sections, project, session), archives), section_names(sections)};
}

PackOutcome pack_project(const PackOptions& options, const Session& session) {
    const Project project = Project::find();
    refuse_own_file(options.out, project);
    const auto sections = choose_locked_targets(project, session.targets(), options.trust, session);
    const auto make = session.dry_run ? deploy::plan_pack : deploy::write_pack;
    return {make(options.out, with_supplies(sections, project, session), options.with_program),
            section_names(sections)};
}

} // namespace lockstep
