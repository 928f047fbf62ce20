#include "cli/program.hpp"

#include "base/interrupt.hpp"
#include "base/lists.hpp"
#include "cli/commands/commands.hpp"
#include "cli/frame/failures.hpp"
#include "cli/frame/parser.hpp"
#include "cli/frame/project_option.hpp"
#include "cli/render/lock.hpp"
#include "cli/render/sync.hpp"
#include "install/node/storage.hpp"

#include <cstdio>
#include <cstdlib>

namespace lockstep::cli {
namespace {

int report_failure(const Error& error, const Command& command, Invocation& invocation) {
    Console& console = invocation.console;
    console.end();
    console.error(error);
    console.print_json(Json::Object{{"error", error_json(error, console)}});
    if (command.failure_status != 0) {
        return command.failure_status;
    }
    const bool answer =
        error.code() == ErrorCode::no_solution || error.code() == ErrorCode::stale_lock;
    return answer ? exit_no : exit_failure;
}

int run_line(const CommandLine& line, Invocation& invocation) {
    if (line.mistake) {
        return report_failure(*line.mistake, *line.command, invocation);
    }
    try {
        if (!line.reply.empty()) {
            invocation.console.write(line.reply);
            return exit_done;
        }
        if (line.empty_path) {
            throw Error(*line.empty_path);
        }
        catch_interrupts();
        const NamedFolder folder(invocation.named_project, line.command->name == "init");
        const int status = line.command->run(invocation);
        invocation.console.end();
        return status;
    } catch (const std::exception&) {
        invocation.console.write(invocation.console.json ? "" : line.command->failure_output);
        return report_failure(current_failure(), *line.command, invocation);
    }
}

} // namespace

int run_program(const std::vector<std::string>& words) {
    Console console;
    Invocation invocation(current_variables(), console);
    const Command program = program_command();
    const auto for_node = node_command_for(words);
    const CommandLine line = for_node ? CommandLine{.command = &*for_node}
                                      : parse_command_line(program, words, invocation);
    invocation.settle();
    if (!line.mistake && !invocation.named_project.empty()) {
        console.advice = {invocation.named_project,
                          transformed(program.subcommands, &Command::name)};
    }
    invocation.on_lock = [&](const LockOutcome& outcome) { report_lock(invocation, outcome); };
    invocation.on_sync = [&](const SyncOutcome& outcome) { report_sync(invocation, outcome); };
    const int status = run_line(line, invocation);
    leave_taken_copies();
#ifndef __SANITIZE_ADDRESS__
    if (status == exit_done) {
        // Freeing all that was fetched, piece by piece, is a noticeable part of a quick lock.
        invocation.close();
        std::fflush(nullptr);
        std::_Exit(status);
    }
#endif
    return status;
}

} // namespace lockstep::cli
