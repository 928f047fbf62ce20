#pragma once

#include "interop/import/import.hpp"

#include <filesystem>
#include <functional>

namespace lockstep::interop {

// Files that say what a project wants, and leave the rest to a solve. Each function takes text
// that decode_text has made, tells the formats apart by content alone, and throws an Error with
// `file` and the line for one that is invalid or of another format.

/// What such a file may refer to. Every path is absolute.
struct Surroundings {
    std::filesystem::path current; ///< where the command runs, and so where `file` starts
    /// A file's bytes, or nothing if there is no such file.
    std::function<std::optional<std::string>(const std::filesystem::path&)> read;
    std::function<bool(const std::filesystem::path&)> exists;
    /// For `${NAME}` outside an address. In an address it stays, for each machine to expand.
    std::map<std::string, std::string> variables;
    /// The names in a folder. Without it, every folder is empty.
    std::function<std::vector<std::string>(const std::filesystem::path&)> list{};
};

enum class SpecFormat {
    requirements,
    environment,
    conda_list, ///< what `conda list --export` prints
    pyproject,
    pip_list,
    conda_table, ///< what `conda list` prints
    pixi,        ///< also a pyproject.toml with `[tool.pixi]`
    pipfile,
    pipfile_lock,
    setup_cfg,
    script, ///< with a block of PEP 723
};

SpecFormat spec_format(std::string_view text, const std::string& file);

/// Which kinds of part a file has for an ImportScope to choose among.
struct SpecChoices {
    bool extras = false;
    bool groups = false;
    bool environments = false;
};

SpecChoices choices_of_specs(std::string_view text, const std::string& file);

/// The machines that a file is made for, with only the facts that it states. Empty if it names no
/// platform. `environment` is that of an ImportScope.
std::vector<TargetFacts> machines_of_specs(std::string_view text, const std::string& file,
                                           const std::string& environment);

Import import_specs(std::string_view text, const std::string& file, const ImportScope& scope,
                    const Surroundings& surroundings);

} // namespace lockstep::interop
