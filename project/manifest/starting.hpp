#pragma once

#include "project/manifest/requests.hpp"

namespace lockstep {

struct InitOptions : RequestOptions {
    std::string python;
    bool pyproject = false; ///< make pyproject.toml the manifest
};

struct InitOutcome {
    ChangeOutcome change;
    bool has_packages = false;           ///< some were asked for or imported
    std::vector<std::string> importable; ///< other tools' files, about which nobody was asked
    /// The command that makes the folder's pyproject.toml the manifest instead, if nobody was
    /// asked.
    std::string pyproject_command{};
};

/// Each gives nothing if nobody can be asked.
struct InitQuestions {
    /// Whether the folder's pyproject.toml is to be the manifest.
    std::function<std::optional<bool>()> follow_pyproject;
    /// Which of other tools' files to import.
    std::function<std::optional<std::vector<std::string>>(const std::vector<std::string>&)>
        files_to_import;
};

/// The files that an answer to that question means: yes, no, or numbers from 1 with spaces between.
/// Nothing for an answer that is not understood.
std::optional<std::vector<std::string>> files_meant(const std::string& answer,
                                                    const std::vector<std::string>& files);

/// `lockstep init`: starts a project in the current folder.
InitOutcome init_project(const InitOptions& options, const InitQuestions& ask, Session& session);

} // namespace lockstep
