#pragma once

#include "packages/conda/record.hpp"

#include <map>

namespace lockstep::conda {

/// Says which Python project a conda package installs: the one of its own name if it depends on
/// Python, unless the built-in table, which may be per channel, or the user says otherwise.
class ProjectNames {
public:
    /// `overrides` maps a conda name to a normalised project name, or to "" for none.
    explicit ProjectNames(std::map<std::string, std::string> overrides = {});

    /// The normalised project name, or "" if the package installs no project.
    std::string project_of(const Record& record) const;
    /// Every conda name for which `project_of` can give this project, the likeliest first.
    std::vector<std::string> conda_names_of(const std::string& project) const;
    /// The project that the table or the user ties to this conda name in any channel, or "".
    std::string listed_project(const std::string& conda_name) const;

private:
    std::map<std::string, std::string> overrides_;
};

} // namespace lockstep::conda
