#include "cli/commands/commands.hpp"
#include "cli/commands/option_groups.hpp"
#include "install/environment/shell_code.hpp"
#include "project/environment/use.hpp"

namespace lockstep::cli {
namespace {

constexpr const char* shell_hook_details =
    R"help(Syncs first if that is needed, then prints the commands that give your shell the variables of
`lockstep run`. Each program that you then start gets the packages of the latest sync.

Examples:
  eval "$(lockstep shell-hook)"                 bash, zsh and sh
  lockstep shell-hook --shell fish | source     fish
  eval "`lockstep shell-hook --shell csh`"      csh and tcsh)help";

struct ShellHookOptions {
    EnvironmentChoice choice;
    std::string shell;
};

int print_activation(Invocation& invocation, const ShellHookOptions& options) {
    const Environment environment = ready_environment(options.choice, invocation);
    if (invocation.dry_run) {
        return exit_done;
    }
    const VariableChanges changes = activate_shell(environment, invocation);
    if (!invocation.console.json) {
        // Not $SHELL: that is the login shell, while a job script is nearly always bash.
        invocation.console.write(shell_code(changes, shell_family(options.shell)));
        return exit_done;
    }
    const Json::Object variables(changes.begin(), changes.end());
    // These are values to use, so a secret among them must arrive.
    invocation.console.write(Json(Json::Object{{"variables", variables}}).dump() + "\n");
    return exit_done;
}

} // namespace

Command shell_hook_command() {
    const auto o = std::make_shared<ShellHookOptions>();
    return {.name = "shell-hook",
            .summary = "Print the commands that activate the environment in a shell",
            .details = shell_hook_details,
            .options = joined({use_options(o->choice),
                               {{"--shell",
                                 &o->shell,
                                 "the shell to write for; by default a POSIX one",
                                 "SHELL",
                                 {"bash", "zsh", "sh", "fish", "csh", "tcsh"}}}}),
            .run = runs(print_activation, o),
            // `eval` of nothing succeeds, and a job's script would go on with the host's Python.
            .failure_output = "false;\n"};
}

} // namespace lockstep::cli
