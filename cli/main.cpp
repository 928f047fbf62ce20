#include "base/interrupt.hpp"
#include "base/os/heap.hpp"
#include "base/text.hpp"
#include "cli/failures.hpp"
#include "cli/parser.hpp"

#include "cli/lock_report.hpp"
#include <csignal>
#include <cstdio>
#include <cstdlib>

namespace lockstep::cli {
namespace {

void configure(Console& console, const Invocation& invocation) {
    const std::string color = invocation.value("--color");
    const bool unwanted = color.empty() && !variable(invocation.variables, "NO_COLOR").empty();
    auto verbosity = Console::Verbosity::normal;
    if (invocation.has("--verbose")) {
        verbosity = Console::Verbosity::verbose;
    } else if (invocation.has("--quiet")) {
        verbosity = Console::Verbosity::quiet;
    }
    if (color == "always") {
        console.configure(verbosity, Console::Color::always);
    } else {
        console.configure(verbosity, color == "never" || unwanted ? Console::Color::never
                                                                  : Console::Color::automatic);
    }
}

int report(const Error& error, const CommandLine& line, Console& console) {
    console.end();
    console.error(error);
    if (line.arguments.contains("--json")) {
        std::vector<std::string> message{error.what()};
        message.insert(message.end(), error.causes().begin(), error.causes().end());
        console.print_json(Json::Object{
            {"error", Json::Object{{"code", to_string(error.code())},
                                   {"message", console.safe_message(join(message, "\n"))},
                                   {"hint", console.safe_message(error.hint())}}}});
    }
    if (line.command != nullptr && line.command->failure_status != 0) {
        return line.command->failure_status;
    }
    const bool answer =
        error.code() == ErrorCode::no_solution || error.code() == ErrorCode::stale_lock;
    return answer ? exit_no : exit_failure;
}

int run(const CommandLine& line, Invocation& invocation) {
    Console& console = invocation.console();
    configure(console, invocation);
    if (line.mistake) {
        return report(*line.mistake, line, console);
    }
    try {
        if (!line.reply.empty()) {
            console.write(line.reply);
            return exit_done;
        }
        catch_interrupts();
        const int status = line.command->run(invocation);
        console.end();
        return status;
    } catch (const std::exception&) {
        return report(current_failure(), line, console);
    }
}

int run_program(const std::vector<std::string>& words) {
    Console console;
    const std::vector<Command> commands = all_commands();
    const CommandLine line = parse_command_line(commands, words);
    Invocation invocation(line.arguments, current_variables(), console);
    invocation.on_lock = [&](const LockOutcome& outcome) { report_lock(invocation, outcome); };
    const int status = run(line, invocation);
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

} // namespace
} // namespace lockstep::cli

int main(int count, char** words) {
    lockstep::tune_heap();
    lockstep::cli::watch_memory();
    int status = lockstep::cli::exit_failure;
    try {
        status = lockstep::cli::run_program({words + 1, words + count});
    } catch (...) { // NOLINT(bugprone-empty-catch): not even the error could be written
    }
    // Dying of the signal, now that all is tidy, is what tells a shell to stop its script too.
    if (const int number = lockstep::interrupting_signal(); number != 0 && status != 0) {
        std::signal(number, SIG_DFL);
        std::raise(number);
    }
    return status;
}
