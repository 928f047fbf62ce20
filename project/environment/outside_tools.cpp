#include "project/environment/outside_tools.hpp"

#include "base/io/bytes.hpp"
#include "base/lists.hpp"
#include "base/os/process.hpp"
#include "base/text.hpp"
#include "install/plan/layout.hpp"
#include "install/store/member_path.hpp"

#include <algorithm>
#include <array>
#include <fmt/format.h>

namespace lockstep {
namespace {

struct PythonTool {
    std::string_view program;
    std::string_view project; ///< empty if the manifest's `python` brings it
};

/// These are refused whatever starts them, since sites wrap them in scripts of their own.
constexpr std::array<PythonTool, 10> python_tools{{{"accelerate", "accelerate"},
                                                   {"deepspeed", "deepspeed"},
                                                   {"horovodrun", "horovod"},
                                                   {"ipython", "ipython"},
                                                   {"jupyter", "jupyterlab"},
                                                   {"jupyter-lab", "jupyterlab"},
                                                   {"pip", "pip"},
                                                   {"pytest", "pytest"},
                                                   {"python", ""},
                                                   {"torchrun", "torch"}}};

/// These start the program that follows their options, whatever they are written in themselves.
constexpr std::string_view launchers =
    "aprun env ibrun jsrun mpiexec mpirun nice nohup numactl salloc srun taskset time timeout";

/// A batch system's other commands, which sites replace with Python packages of their own.
constexpr std::string_view batch_commands =
    "bsub flux qdel qstat qsub sacct sbatch scancel scontrol sinfo squeue";

/// `pip3` is `pip`.
const PythonTool* python_tool(const std::string& program) {
    const std::string name = program.substr(0, program.find_last_not_of("0123456789.") + 1);
    return first_where(python_tools, [&](const PythonTool& tool) { return tool.program == name; });
}

/// The place of the first word that names a program and no launcher; the end if there is none.
std::size_t launched_word(const std::vector<std::string>& command, const Variables& variables) {
    for (std::size_t i = 0; i < command.size(); ++i) {
        const std::string& word = command[i];
        if (contains(split_words(launchers), word)) {
            continue;
        }
        if (i == 0) {
            return i;
        }
        const std::string& before = command[i - 1];
        const bool may_be_value = before.size() > 1 && before.starts_with('-') && before != "--" &&
                                  before.find('=') == std::string::npos;
        if (find_program(word, variables) && (!may_be_value || python_tool(word) != nullptr)) {
            return i;
        }
    }
    return command.size();
}

/// Whether the text is what an installer writes for an entry point: it imports a function, calls
/// it, and does no more. A program that someone wrote in Python has code of its own.
bool is_console_script(std::string_view text) {
    if (contains_any(text, {"# EASY-INSTALL-", "# PBR Generated", "pyenv\" exec"})) {
        return true;
    }
    bool imports = false;
    bool calls = false;
    for (std::string_view line : split(text, '\n')) {
        line = trim(line);
        if (starts_with_any(line, {"from ", "import "})) {
            imports = true;
        } else if (starts_with_any(line, {"sys.exit(", "raise SystemExit("})) {
            calls = true;
        } else if (!line.empty() &&
                   !starts_with_any(line, {"#", "'''exec'", "' '''", "if __name__", "sys.argv[0]",
                                           "if sys.argv[0]", "elif sys.argv[0]"})) {
            return false;
        }
    }
    return imports && calls;
}

/// Empty for a program that may be run but not read.
std::string start_of_program(const fs::path& program) try {
    constexpr std::size_t longest_console_script = 2048;
    return read_part(File::open_to_read(program), 0, longest_console_script);
} catch (const Error&) {
    return "";
}

/// As with `#!/usr/bin/env python3`.
bool starts_own_python(std::string_view script, const fs::path& folder) {
    const auto words = split_words(take_field(script, '\n'));
    return words.size() == 2 && words[0].ends_with("/env") && words[1].starts_with("python") &&
           path_exists(folder / "bin" / words[1]);
}

std::optional<fs::path> find_past_pip_scripts(const std::string& program, const fs::path& folder,
                                              const Variables& variables) {
    const std::string path =
        replace_all(variable(variables, "PATH"), (folder / pip_scripts_folder).string() + ':', "");
    return find_program(program, {{"PATH", path}});
}

} // namespace

std::optional<fs::path> find_command(const std::string& program, const fs::path& folder,
                                     const Variables& variables) {
    return program.starts_with("pip") ? find_program(program, variables)
                                      : find_past_pip_scripts(program, folder, variables);
}

void refuse_other_pythons_tool(const std::vector<std::string>& command, const fs::path& folder,
                               const Variables& variables) {
    const std::size_t place = launched_word(command, variables);
    if (place == command.size()) {
        return;
    }
    const std::string& program = command[place];
    if (program.find('/') != std::string::npos || path_exists(folder / "bin" / program) ||
        contains(split_words(batch_commands), program)) {
        return;
    }
    const auto found = find_past_pip_scripts(program, folder, variables);
    if (!found || rest_below(found->native(), folder.native())) {
        return;
    }
    const PythonTool* known = python_tool(program);
    const std::string script = start_of_program(*found);
    if (starts_own_python(script, folder) ||
        (known == nullptr && !(script.starts_with("#!") && is_console_script(script)))) {
        return;
    }
    std::string remedy = "add its package with `lockstep add`";
    if (known != nullptr && known->program == "pip") {
        remedy = "use `lockstep add`, `lockstep remove` and `lockstep list` instead";
    } else if (known != nullptr) {
        remedy = known->project.empty()
                     ? "the manifest's `python` sets which Python the environment has"
                     : fmt::format("to get it, run `lockstep add {}`", known->project);
    }
    std::vector<std::string> meant = command;
    meant[place] = found->string();
    throw Error(ErrorCode::usage, fmt::format("the environment has no `{}`", program),
                {fmt::format("`{}` would use another Python's packages", found->string())},
                fmt::format("{}\nif you mean that one, give its path: `lockstep run {}`", remedy,
                            join(transformed(meant, shell_quote), " ")));
}

} // namespace lockstep
