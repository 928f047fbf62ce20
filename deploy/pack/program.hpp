#pragma once

#include "base/io/files.hpp"

#include <vector>

namespace lockstep::deploy {

/// One file of the running lockstep.
struct ProgramFile {
    std::string name; ///< in a pack
    fs::path path;
    bool executable = true;
};

/// What it takes to run this program offline on another machine, laid out as an installed copy.
class PortableProgram {
public:
    PortableProgram();

    /// Sorted by name.
    const std::vector<ProgramFile>& files() const { return files_; }
    std::string contents(const ProgramFile& file) const;

private:
    std::vector<ProgramFile> files_;
    std::vector<std::string> tool_prefixes_; ///< the conda environment that a build tree uses
};

/// What this program needs to run in a container: itself, its runner, and its libraries' folders.
std::vector<fs::path> own_program_paths();

} // namespace lockstep::deploy
