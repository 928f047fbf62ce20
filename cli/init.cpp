#include "cli/commands.hpp"
#include "cli/manifest_change.hpp"
#include "lockfiles/manifest_edits.hpp"
#include "platforms/host.hpp"

#include <fmt/format.h>

namespace lockstep::cli {
namespace {

constexpr const char* default_python = "3.12";

struct Wishes {
    std::string python = default_python;
    std::vector<std::string> requests;
};

/// conda's users ask for Python among the packages, as in `python=3.11`.
Wishes wishes_of(const Invocation& invocation) {
    Wishes wishes;
    for (const std::string& request : invocation.values("REQ")) {
        if (request.starts_with("python") && request.find_first_of("=<>~ ") == 6) {
            wishes.python = request.substr(request.starts_with("python==") ? 8 : 6);
        } else if (request != "python" && request != "python3") {
            wishes.requests.push_back(request);
        }
    }
    if (invocation.has("--python")) {
        wishes.python = invocation.value("--python");
    }
    return wishes;
}

int init(Invocation& invocation) {
    const Project project(fs::current_path());
    if (fs::exists(fs::symlink_status(project.manifest_path()))) {
        throw Error(ErrorCode::conflict, "this folder already has a lockstep.toml", {},
                    "add packages to it with `lockstep add`, or this machine with "
                    "`lockstep probe --add NAME`");
    }
    const TargetFacts facts = portable_facts(HostProbe(invocation.variables()).facts());
    const std::string target = invocation.has("--target") ? invocation.value("--target")
                               : facts.cuda || facts.rocm ? "gpu"
                                                          : "cpu";
    const Wishes wishes = wishes_of(invocation);
    const std::string text = add_requests(
        starter_manifest(wishes.python, target, facts), "lockstep.toml", "",
        invocation.has("--conda") ? RequestList::conda : RequestList::pypi, wishes.requests);
    const std::string what = fmt::format("lockstep.toml with this machine as target `{}`", target);
    lock_and_save(invocation, project,
                  {.after = text, .done = "Created " + what, .would_do = "create " + what});
    if (!invocation.dry_run()) {
        invocation.console().status(
            wishes.requests.empty()
                ? "Next: add packages with `lockstep add torch`"
                : "Next: `lockstep run python` installs the packages and starts Python");
    }
    return exit_done;
}

} // namespace

Command init_command() {
    return {.name = "init",
            .summary = "start a project in this folder",
            .details =
                "Writes lockstep.toml, with this machine as its first target, and locks it.\n"
                "Put quotes around a request that holds < or >.\n\n"
                "Examples:\n"
                "  lockstep init torch==2.10.0 \"numpy>=2\"\n"
                "  lockstep init --conda --python 3.13 pytorch",
            .options = {{"REQ", "a package, with or without a version", Option::Takes::many},
                        {"--conda", "take every REQ from conda channels, not from PyPI"},
                        {"--python", fmt::format("the version of Python [{}]", default_python),
                         Option::Takes::one, "VERSION"},
                        {"--no-lock", "write only lockstep.toml"}},
            .run = init};
}

} // namespace lockstep::cli
