#include "cli/pack_delivery.hpp"

#include "base/interrupt.hpp"
#include "base/program.hpp"
#include "base/text.hpp"
#include "cli/environments.hpp"

#include "project/sync_target.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::cli {
namespace {

std::string program_as_typed(const Variables& variables) {
    std::error_code absent;
    if (fs::equivalent(find_program("lockstep", variables).value_or(""), program_path(), absent)) {
        return "lockstep";
    }
    const std::string path = shown_path(program_path());
    return shell_quote(path.find('/') == std::string::npos ? "./" + path : path);
}

/// Whether `run` in this project would leave the environment as it is.
bool project_agrees(const Project& project, const LockedTarget& target,
                    const Session& session) try {
    const EnvironmentChoice choice{
        .target = target.spec.name, .locked = true, .frozen = !fs::exists(project.manifest_path())};
    return std::ranges::count(with_build_packages(target.packages), PackageKind::path,
                              &LockedPackage::kind) == 0 &&
           section_digest(choose_locked_target(project, choice, true, session).target) ==
               section_digest(target);
} catch (const Error&) {
    return false;
}

} // namespace

PackDelivery::PackDelivery(Invocation& invocation)
    : pack_(required_path(invocation, "--from")), lock_(pack_.verified_lock(invocation.console())),
      dry_run_(invocation.dry_run), reporter_(invocation.console()) {}

PackageSources& PackDelivery::sources(PackageSources& usual, const Prefix& prefix) {
    if (!sources_) {
        prefix.current(); // refuses a foreign path before anything is made beside it
        sources_.emplace(pack_, lock_, usual, snapshots_.emplace(prefix, !dry_run_, reporter_));
    }
    return *sources_;
}

void PackDelivery::prune_snapshots(const Prefix& prefix) try {
    (snapshots_ ? *snapshots_ : snapshots_.emplace(prefix, !dry_run_, reporter_)).prune();
} catch (const std::runtime_error& error) {
    reporter_.warning(fmt::format("the folders of earlier packs stay: {}", error.what()),
                      "the next `lockstep sync --from` tries again");
}

std::string how_to_run(Invocation& invocation, const Environment& environment) {
    const auto project = Project::try_find(fs::current_path());
    const bool would_resync = project && !project_agrees(*project, environment.target, invocation);
    std::string command = program_as_typed(invocation.variables) + " run";
    if (would_resync || invocation.has("--prefix")) {
        command += " --prefix " + shell_quote(shown_path(environment.prefix));
        command += project ? " --no-sync" : "";
    } else if (invocation.has("--target")) {
        command += " --target " + shell_quote(environment.target.spec.name);
    }
    return command + (environment.target.python ? " python" : " COMMAND");
}

} // namespace lockstep::cli
