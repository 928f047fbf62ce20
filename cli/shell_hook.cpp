#include "cli/commands.hpp"
#include "cli/environments.hpp"
#include "install/environment/shell_code.hpp"

namespace lockstep::cli {
namespace {

constexpr const char* shell_hook_details =
    R"help(Syncs first if that is needed, then prints the commands that give your shell the variables of
`lockstep run`. Each program that you then start gets the packages of the latest sync.

Examples:
  eval "$(lockstep shell-hook)"                 bash, zsh and sh
  lockstep shell-hook --shell fish | source     fish
  eval "`lockstep shell-hook --shell csh`"      csh and tcsh)help";

int print_activation(Invocation& invocation) {
    const Environment environment = ready_environment(invocation);
    if (invocation.dry_run) {
        return exit_done;
    }
    const VariableChanges changes = activate_shell(environment, invocation);
    if (!invocation.json()) {
        // Not $SHELL: that is the login shell, while a job script is nearly always bash.
        invocation.console().write(shell_code(changes, shell_family(invocation.value("--shell"))));
        return exit_done;
    }
    Json::Object variables;
    for (const auto& [name, value] : changes) {
        variables.emplace_back(name, value);
    }
    // These are values to use, so a secret among them must arrive.
    invocation.console().write(Json(Json::Object{{"variables", variables}}).dump() + "\n");
    return exit_done;
}

int shell_hook(Invocation& invocation) try {
    return print_activation(invocation);
} catch (const std::exception&) {
    // `eval` of nothing succeeds, and a job's script would go on with the host's Python.
    if (!invocation.json()) {
        invocation.console().write("false;\n");
    }
    throw;
}

} // namespace

Command shell_hook_command() {
    std::vector<Option> options = use_options();
    options.push_back({"--shell",
                       "the shell to write for; by default a POSIX one",
                       Option::Takes::one,
                       "SHELL",
                       {"bash", "zsh", "sh", "fish", "csh", "tcsh"}});
    return {.name = "shell-hook",
            .summary = "Print the commands that activate the environment in a shell",
            .details = shell_hook_details,
            .options = options,
            .run = shell_hook};
}

} // namespace lockstep::cli
