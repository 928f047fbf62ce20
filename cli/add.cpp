#include "cli/commands.hpp"
#include "cli/manifest_change.hpp"
#include "cli/source_requests.hpp"
#include "lockfiles/manifest_edits.hpp"

namespace lockstep::cli {
namespace {

int add(Invocation& invocation) {
    const Project project = Project::find(fs::current_path());
    const std::string before = manifest_bytes(project);
    const std::string target = edited_target(invocation, project);
    std::vector<std::string> requests = invocation.values("REQ");
    for (std::string& request : requests) {
        request =
            invocation.has("--conda") ? request : written_request(request, invocation, project);
    }
    std::string after =
        add_requests(before, manifest_name(project), target,
                     invocation.has("--conda") ? RequestList::conda : RequestList::pypi, requests);
    for (const std::string& request : requests) {
        after = invocation.has("--editable") ? with_editable(after, manifest_name(project), request)
                                             : after;
    }
    const std::string what = requests_in_words(requests) + " to " +
                             (target.empty() ? "lockstep.toml" : "target `" + target + "`");
    lock_and_save(invocation, project, {before, after, "Added " + what, "add " + what});
    return exit_done;
}

} // namespace

Command add_command() {
    return {.name = "add",
            .summary = "add packages to the project, and lock it",
            .details = "Adds to every target, or with --target to one. A request with a version "
                       "replaces the\nearlier one for its package. If there is no solution, "
                       "no file changes.\n\n"
                       "Examples:\n"
                       "  lockstep add torchvision \"numpy>=2\"\n"
                       "  lockstep add --conda ffmpeg\n"
                       "  lockstep add --target gpu triton\n"
                       "  lockstep add -e ./my-package\n"
                       "  lockstep add git+https://example.org/lab/tool.git@v1.2",
            .options = {{.name = "REQ",
                         .help = "a package, with or without a version, or its folder or URL",
                         .takes = Option::Takes::many,
                         .required = true},
                        {"--conda", "take every REQ from conda channels, not from PyPI"},
                        {"-e,--editable",
                         "install a local folder so that edits to it take effect at once"},
                        {"--no-lock", "change only lockstep.toml"}},
            .run = add};
}

} // namespace lockstep::cli
