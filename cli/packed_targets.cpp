#include "cli/packed_targets.hpp"

#include "base/text.hpp"
#include "cli/environments.hpp"
#include "project/sync_target.hpp"
#include "project/target_sources.hpp"

#include <fmt/format.h>

namespace lockstep::cli {
namespace {

std::vector<std::string> targets_asked_for(const Invocation& invocation) {
    std::vector<std::string> names;
    for (const std::string& value : invocation.has("--target") ? invocation.values("--target")
                                                               : std::vector{invocation.target()}) {
        for (const std::string_view name : split(value, ',')) {
            if (!trim(name).empty()) {
                names.emplace_back(trim(name));
            }
        }
    }
    return names;
}

} // namespace

PackedTargets::PackedTargets(Invocation& invocation) {
    const Project project = Project::find(fs::current_path());
    const SyncServices services = sync_services(invocation);
    sections_ =
        choose_locked_targets(project, targets_asked_for(invocation),
                              environment_choice(invocation), invocation.dry_run(), services);
    for (const LockedTarget& section : sections_) {
        PackageSources& sources =
            target_sources(invocation.fetcher(), section.spec, project.directory());
        list_.push_back({section, package_supply(services, sources)});
    }
}

std::vector<std::string> PackedTargets::names() const {
    std::vector<std::string> names;
    names.reserve(sections_.size());
    for (const LockedTarget& section : sections_) {
        names.push_back(section.spec.name);
    }
    return names;
}

std::string PackedTargets::in_words() const {
    std::vector<std::string> quoted = names();
    for (std::string& name : quoted) {
        name = fmt::format("`{}`", name);
    }
    return fmt::format("target{} {}", quoted.size() == 1 ? "" : "s", list_in_words(quoted));
}

} // namespace lockstep::cli
