#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

/// Environment variables. Libraries are given them, and never read the process's own.
using Variables = std::map<std::string, std::string, std::less<>>;

Variables current_variables();
/// Empty when the variable is unset.
std::string variable(const Variables& variables, std::string_view name);
/// Replaces each `${NAME}`. Throws Error for one that is unset.
std::string expand_variables(std::string_view text, const Variables& variables);

/// Searches the PATH of `variables`, unless `name` holds a slash.
std::optional<std::filesystem::path> find_program(std::string_view name,
                                                  const Variables& variables);

struct ProcessRequest {
    enum class Output {
        captured,
        merged, ///< captured, with stderr in `out` too
        inherited,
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

/// Becomes another program. Throws Error, with the code `not_found` if there is no such program.
[[noreturn]] void replace_process(const std::vector<std::string>& arguments,
                                  const Variables& variables);

} // namespace lockstep
