#pragma once

#include "base/os/process.hpp"
#include "base/os/workers.hpp"

#include <semaphore>

namespace lockstep {

/// Runs scripts in a Python that none of the user's settings reach, and that writes no bytecode.
/// May be called from many threads, and starts at most one process for each core.
class BatchPython {
public:
    BatchPython(fs::path python, Variables variables);

    /// Throws Error if the Python cannot be started.
    ProcessResult run(std::string_view script, std::string input);
    /// False for a Python that is for another machine.
    bool runs_here();

private:
    fs::path python_;
    Variables variables_;
    std::counting_semaphore<> processes_{static_cast<std::ptrdiff_t>(usable_cores())};
};

} // namespace lockstep
