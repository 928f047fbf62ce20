#pragma once

#include "base/io/files.hpp"

#include <string>
#include <string_view>
#include <vector>

namespace lockstep::cli {

/// The folder that `--project` names, checked before a command runs.
class NamedFolder {
public:
    /// Throws Error unless `folder` is one, or is empty. With `may_make`, an absent one is made.
    NamedFolder(const fs::path& folder, bool may_make);
    NamedFolder(const NamedFolder&) = delete;
    NamedFolder& operator=(const NamedFolder&) = delete;
    /// Removes the folders that were made, unless the command has put something in them.
    ~NamedFolder();

private:
    std::vector<fs::path> made_; ///< the innermost first
};

/// Gives `--project` to the commands that a message tells the user to run.
struct ProjectAdvice {
    fs::path folder;                   ///< empty to change nothing
    std::vector<std::string> commands; ///< the names of lockstep's commands

    /// A command is `lockstep NAME` between backticks, or at the start of the message.
    std::string applied_to(std::string_view message) const;
};

} // namespace lockstep::cli
