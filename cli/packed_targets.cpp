#include "cli/packed_targets.hpp"

#include "cli/environments.hpp"
#include "cli/shared_sections.hpp"
#include "project/sync_target.hpp"
#include "project/target_sources.hpp"

namespace lockstep::cli {

PackedTargets::PackedTargets(Invocation& invocation) {
    const Project project = Project::find(fs::current_path());
    sections_ = choose_locked_targets(project, invocation.targets(), environment_choice(invocation),
                                      invocation.dry_run, invocation);
    for (const LockedTarget& section : sections_) {
        PackageSources& sources =
            target_sources(invocation.fetcher(), section.spec, project.directory());
        list_.push_back({section, invocation.supply(sources)});
    }
}

std::vector<std::string> PackedTargets::names() const {
    return section_names(sections_);
}

std::string PackedTargets::in_words() const {
    return sections_in_words(sections_);
}

} // namespace lockstep::cli
