#include "cli/commands.hpp"
#include "cli/manifest_change.hpp"
#include "lockfiles/manifest/edits.hpp"

namespace lockstep::cli {
namespace {

int remove(Invocation& invocation) {
    const Project project = Project::find(fs::current_path());
    ProjectTurn turn(project, invocation.dry_run, invocation.console());
    const std::string before = manifest_bytes(project);
    const std::string target = edited_target(invocation, project);
    const std::vector<std::string> names = invocation.values("PKG");
    const std::string after = remove_requests(
        before, manifest_name(project), target,
        invocation.has("--conda") ? std::optional(RequestList::conda) : std::nullopt, names);
    const std::string what = requests_in_words(names) + " from " +
                             (target.empty() ? "lockstep.toml" : "target `" + target + "`");
    lock_and_save(invocation, project,
                  {before, after, "Removed " + what, "remove " + what, {}, true}, turn);
    return exit_done;
}

} // namespace

Command remove_command() {
    return {.name = "remove",
            .summary = "Remove packages from the project, and lock it",
            .details = "Removes from every target, or with --target from one. A package that "
                       "another one needs\nstays in the lock; `lockstep why` says which.\n\n"
                       "Examples:\n"
                       "  lockstep remove torchvision\n"
                       "  lockstep remove --target power triton",
            .options = {{.name = "PKG",
                         .help = "the package's PyPI or conda name",
                         .takes = Option::Takes::many,
                         .required = true},
                        {"--conda", "remove it only from the `conda` lists"},
                        {"--no-sync", "leave the installed environment as it is"},
                        {"--no-lock", "change only lockstep.toml"}},
            .run = remove};
}

} // namespace lockstep::cli
