#pragma once

#include <string>
#include <string_view>

namespace lockstep {

/// Which file a project's manifest is, and under which table its keys stand. Every message that
/// names the manifest, or gives a line for it, asks this.
struct ManifestFile {
    std::string name = "lockstep.toml";
    std::string root_table{}; ///< dotted; empty where the keys stand at the top of the file

    /// The heading of one of the manifest's tables: `[targets.cpu]` for `targets.cpu`.
    std::string heading(std::string_view table) const {
        return "[" + root_table + (root_table.empty() ? "" : ".") + std::string(table) + "]";
    }
};

} // namespace lockstep
