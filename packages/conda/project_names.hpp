#pragma once

#include "packages/conda/record.hpp"

#include <map>

namespace lockstep::conda {

/// Says which Python projects a conda package installs: the one of its own name if it depends on
/// Python, unless the built-in table, which may be per channel, or the user says otherwise.
class ProjectNames {
public:
    /// By conda name, normalised project names.
    using Overrides = std::map<std::string, std::vector<std::string>>;
    explicit ProjectNames(Overrides overrides = {});

    /// Normalised names, the package's main project first. All have the package's version.
    std::vector<std::string> projects_of(const Record& record) const;
    /// The main project, or "" if the package installs none.
    std::string project_of(const Record& record) const;
    /// Every conda name for which `projects_of` can give this project, the likeliest first.
    std::vector<std::string> conda_names_of(const std::string& project) const;
    /// The main project that the table or the user ties to this conda name in any channel, or "".
    std::string listed_project(const std::string& conda_name) const;

private:
    Overrides overrides_;
};

} // namespace lockstep::conda
