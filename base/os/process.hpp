#pragma once

#include "base/io/files.hpp"
#include "base/variables.hpp"

#include <functional>
#include <sys/types.h>

namespace lockstep {

Variables current_variables();

/// Searches the PATH of `variables`, unless `name` holds a slash.
std::optional<std::filesystem::path> find_program(std::string_view name,
                                                  const Variables& variables);

struct ProcessRequest {
    enum class Output {
        captured,
        merged, ///< captured, with stderr in `out` too
    };

    std::vector<std::string> arguments;
    Variables variables;
    std::filesystem::path directory; ///< empty for the current one
    std::string input;
    Output output = Output::captured;
};

struct ProcessResult {
    int status = 0; ///< 128 plus the number of the signal, if one ended it
    std::string out;
    std::string err;
};

/// Waits for a program, and ends it on an interrupt. Throws Error if it cannot be started.
ProcessResult run_process(const ProcessRequest& request);

/// A program that runs beside this one, reads what it is fed, and is killed when this process ends,
/// whatever that has become by then.
class BackgroundProcess {
public:
    /// `prepare` runs in the child, and may only make system calls.
    BackgroundProcess(std::vector<std::string> arguments, const Variables& variables,
                      const std::function<void()>& prepare = {});
    BackgroundProcess(const BackgroundProcess&) = delete;
    BackgroundProcess& operator=(const BackgroundProcess&) = delete;
    /// Kills the program, unless it has been released.
    ~BackgroundProcess();

    /// False once the program reads no more.
    bool feed(std::string_view bytes);
    /// The exit status, if the program has ended.
    std::optional<int> status();
    /// Ends the program's input and waits.
    int finish();
    /// The last lines that the program printed.
    std::string output() const;
    /// Lets the program outlive this object.
    void release() { child_ = -1; }

private:
    Descriptor input_;
    File output_;
    pid_t child_ = -1;
    std::optional<int> status_;
};

/// Starts a program that is nobody's child, has no file of this process open, and is not waited
/// for. A failure to start it goes unnoticed.
void start_detached(const std::vector<std::string>& arguments, const Variables& variables);

/// Becomes another program. Throws Error, with the code `not_found` if there is no such program.
/// With `found`, the program is not sought on `PATH` again.
[[noreturn]] void replace_process(const std::vector<std::string>& arguments,
                                  const Variables& variables,
                                  const std::optional<fs::path>& found = std::nullopt);

} // namespace lockstep
