#include "base/error.hpp"
#include "base/program.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/option_groups.hpp"
#include "install/environment/deactivation.hpp"
#include "install/environment/modulefile.hpp"
#include "install/environment/shell_code.hpp"
#include "project/environment/use.hpp"

namespace lockstep::cli {
namespace {

constexpr const char* shell_hook_details =
    R"help(Syncs first if that is needed, then prints the commands that give your shell the variables of
`lockstep run`. Each program that you then start gets the packages of the latest sync.
`deactivate` puts the variables back.

Examples:
  eval "$(lockstep shell-hook)"                 bash, zsh and sh
  lockstep shell-hook --shell fish | source     fish
  eval "`lockstep shell-hook --shell csh`"      csh and tcsh
  lockstep shell-hook --shell modulefile > ~/modulefiles/NAME     for `module load NAME`)help";

struct ShellHookOptions {
    EnvironmentChoice choice;
    std::string shell;
    bool deactivate = false;
};

void write_as_json(Console& console, const VariableChanges& changes) {
    const Json::Object variables(changes.begin(), changes.end());
    // These are values to use, so a secret among them must arrive.
    console.write(Json(Json::Object{{"variables", variables}}).dump() + "\n");
}

int print_hook(Invocation& invocation, const ShellHookOptions& options) {
    Console& console = invocation.console;
    // Not $SHELL: that is the login shell, while a job script is nearly always bash.
    const ShellFamily family = shell_family(options.shell);
    VariableChanges changes = deactivation(invocation.variables);
    const bool is_modulefile = options.shell == "modulefile" && !console.json;
    if (options.deactivate && is_modulefile) {
        throw Error(ErrorCode::usage, "`--deactivate` does not go with `--shell modulefile`", {},
                    "`module unload` undoes a modulefile");
    }
    if (options.deactivate) {
        if (console.json) {
            write_as_json(console, changes);
        } else {
            console.write(shell_code(changes, family));
        }
        return exit_done;
    }
    // An activation starts from the variables that the shell had before the last one.
    invocation.variables = with_changes(invocation.variables, changes);
    const Environment environment = ready_environment(options.choice, invocation);
    if (invocation.dry_run) {
        return exit_done;
    }
    if (is_modulefile) {
        console.write(modulefile({environment.target, environment.folder, environment.project_dir},
                                 environment.prefix, invocation.variables, invocation.reporter));
        return exit_done;
    }
    const VariableChanges own = activate_shell(environment, invocation);
    for (const auto& [name, value] :
         console.json ? own : with_undo_record(own, invocation.variables)) {
        changes[name] = value;
    }
    if (console.json) {
        write_as_json(console, changes);
    } else {
        console.write(deactivate_definition(program_path(), family) + shell_code(changes, family));
    }
    return exit_done;
}

} // namespace

Command shell_hook_command() {
    const auto o = std::make_shared<ShellHookOptions>();
    // A shell names the prefix, so that must hold its groups.
    o->choice.sets_groups = true;
    return {.name = "shell-hook",
            .summary = "Print the commands that activate the environment in a shell",
            .details = shell_hook_details,
            .options = joined({use_options(o->choice),
                               group_options(o->choice.groups),
                               {{"--shell",
                                 &o->shell,
                                 "the shell to write for; by default a POSIX one",
                                 "SHELL",
                                 {"bash", "zsh", "sh", "fish", "csh", "tcsh", "modulefile"}},
                                {"--deactivate", &o->deactivate,
                                 "print the commands that undo the activation instead"}}}),
            .run = runs(print_hook, o),
            // `eval` of nothing succeeds, and a job's script would go on with the host's Python.
            .failure_output = "false;\n"};
}

} // namespace lockstep::cli
