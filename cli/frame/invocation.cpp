#include "cli/frame/invocation.hpp"

namespace lockstep::cli {

Options Invocation::shared_options() {
    return {
        {"--project", &named_project, "use the project in this folder, and stay in the current one",
         "DIR"},
        {"--target", &named_targets, "the target to use [LOCKSTEP_TARGET]", "NAME"},
        {"--offline", &offline, "use only the cache and local files [LOCKSTEP_OFFLINE]"},
        {"--mirror", &mirrors, "where a source is on this machine [LOCKSTEP_MIRRORS]", "NAME=URL"},
        {"--no-config", &no_config, "ignore lockstep's, pip's, uv's and conda's configuration"},
        {"--refresh", &refresh, "ask the sources again, even where the cache is recent"},
        {"--no-build", &no_build,
         "fail rather than run a source package's code [LOCKSTEP_NO_BUILD]"},
        {"--json", &console.json, "print the result, or the error, as JSON"},
        {"--dry-run", &dry_run, "say what would be done, and change nothing"},
        {"-q,--quiet", &console.quiet, "print only results, warnings and errors"},
        {"-v,--verbose", &console.verbose, "print each step"},
        {"--color", &console.color, "when to use colour", "WHEN", {"auto", "always", "never"}},
        {"-V,--version", &wants_version, "print lockstep's version"},
        {"-h,--help", &wants_help, "print this help"},
    };
}

void Invocation::settle() {
    on_step = [this](const std::string& line) { console.status(line); };
    on_secret = [this] { console.hide_secrets_of(variables); };
    console.configure(variables);
}

} // namespace lockstep::cli
