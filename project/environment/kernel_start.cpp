#include "project/environment/kernel_start.hpp"

#include "base/interrupt.hpp"
#include "base/json.hpp"
#include "base/lists.hpp"
#include "base/os/process.hpp"
#include "base/program.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "project/environment/on_node.hpp"
#include "project/environment/use.hpp"

#include <fmt/format.h>

namespace lockstep {
namespace {

// IPython runs one of these before the first cell, with `text` set.

constexpr const char* warn_in_first_cell = R"(
import sys, IPython
events = IPython.get_ipython().events
def warn(*_):
    events.unregister("pre_run_cell", warn)
    print("warning: " + text, file=sys.stderr)
events.register("pre_run_cell", warn)
)";

constexpr const char* refuse_every_cell = R"(
import IPython
line = "raise __import__('IPython').core.error.UsageError(%r)\n" % text
IPython.get_ipython().input_transformers_post.append(lambda lines: [line])
)";

/// The option of ipykernel that has `code` tell of a failure. A notebook saves what it shows, so
/// the text holds no secret.
std::string telling_option(const char* code, const Error& failure, const Variables& variables) {
    std::string text = failure.what();
    for (const std::string& cause : failure.causes()) {
        text += "\n  cause: " + cause;
    }
    text += "\n  hint: " + failure.hint();
    text = printable(with_names_for_values(without_secrets(text), secret_variables(variables)));
    // A JSON string is a Python string too.
    return fmt::format("--InteractiveShellApp.code_to_run=exec({}, dict(text={}))",
                       Json(code).dump(), Json(text).dump());
}

/// What is installed, else what the lock says whatever the manifest does.
std::optional<Environment> environment_despite_failure(const EnvironmentChoice& choice,
                                                       const Session& session) {
    for (const auto& [no_sync, frozen] :
         {std::pair{true, false}, std::pair{true, true}, std::pair{false, true}}) {
        EnvironmentChoice lesser = choice;
        lesser.no_sync = no_sync || choice.no_sync;
        lesser.trust.frozen = frozen || choice.trust.frozen;
        try {
            if (Environment found = lesser.no_sync ? installed_environment(lesser, session)
                                                   : ready_environment(lesser, session);
                holds_ipykernel(found.target)) {
                return found;
            }
        } catch (const Error& error) {
            session.reporter.detail(error.what());
        }
    }
    return std::nullopt;
}

} // namespace

bool holds_ipykernel(const LockedTarget& target) {
    return installer_of(target.packages, "ipykernel") != nullptr;
}

void start_kernel(const EnvironmentChoice& choice, const std::vector<std::string>& arguments,
                  const Session& session) {
    std::string telling;
    const auto tell = [&](const char* code, const Error& failure) {
        session.reporter.warning(fmt::format("{}: {}", failure.what(), failure.root_cause()),
                                 failure.hint());
        telling = telling_option(code, failure, session.variables);
    };
    // The start-up hook marks the generation as used.
    const Environment found = [&] {
        try {
            return ready_environment(choice, session);
        } catch (const Error& failure) {
            auto earlier = environment_despite_failure(choice, session);
            if (!earlier) {
                throw;
            }
            const Error told = failure.within("this kernel lacks the project's latest changes");
            tell(warn_in_first_cell,
                 failure.code() == ErrorCode::stale_lock
                     ? told.with_hint("run `lockstep lock`, then restart the kernel")
                     : told.with_further_hint(
                           "once `lockstep sync` works in the project, restart the kernel"));
            return std::move(*earlier);
        }
    }();
    const Environment environment = unpacked(found, session);
    VariableChanges changes;
    try {
        changes = activate(environment, session);
    } catch (const Error& failure) {
        tell(refuse_every_cell, failure.within("lockstep cannot activate this kernel's environment")
                                    .with_further_hint("a kernel gets its variables from Jupyter's "
                                                       "server; restart it once this is settled"));
        changes = basic_changes({environment.target, environment.folder, environment.project_dir},
                                session.variables);
        // The start-up hook would otherwise look for the generation of the default groups.
        changes["LOCKSTEP_RESTARTED_IN"] = environment.folder.string();
    }
    Variables variables = with_changes(session.variables, changes);
    if (!find_program("lockstep", variables)) {
        // For `!lockstep add` in a cell.
        variables["PATH"] += ':' + program_path().parent_path().string();
    }
    // Frozen modules would make the debugger miss breakpoints.
    std::vector<std::string> command{environment.folder / "bin/python", "-Xfrozen_modules=off",
                                     "-m", "ipykernel_launcher"};
    append_all(command, arguments);
    if (!telling.empty()) {
        command.push_back(telling);
    }
    check_interrupt();
    replace_process(command, variables);
}

} // namespace lockstep
