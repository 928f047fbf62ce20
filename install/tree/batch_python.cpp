#include "install/tree/batch_python.hpp"

#include "base/error.hpp"

#include <memory>

namespace lockstep {

BatchPython::BatchPython(fs::path python, Variables variables)
    : python_(std::move(python)), variables_(std::move(variables)) {
    std::erase_if(variables_, [](const auto& item) { return item.first.starts_with("PYTHON"); });
    variables_["PYTHONHASHSEED"] = "0";
    variables_["LC_ALL"] = "C";
}

ProcessResult BatchPython::run(std::string_view script, std::string input) {
    const ProcessRequest request{.arguments = {python_.string(), "-S", "-s", "-B", "-W", "ignore",
                                               "-c", std::string(script)},
                                 .variables = variables_,
                                 .input = std::move(input)};
    processes_.acquire();
    const auto release = [](std::counting_semaphore<>* slots) { slots->release(); };
    const std::unique_ptr<std::counting_semaphore<>, decltype(release)> slot(&processes_);
    return run_process(request);
}

bool BatchPython::runs_here() try {
    return run("print(6 * 7)", "").out == "42\n";
} catch (const Error&) {
    return false;
}

} // namespace lockstep
