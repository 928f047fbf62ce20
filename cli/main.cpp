#include "base/interrupt.hpp"
#include "base/os/heap.hpp"
#include "cli/frame/command.hpp"
#include "cli/frame/failures.hpp"
#include "cli/program.hpp"

#include <csignal>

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
