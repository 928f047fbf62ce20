#pragma once

#include <string>
#include <string_view>

namespace lockstep {

/// Which file a project's manifest is, and under which table its keys stand. Every message that
/// names the manifest, or gives a line for it, asks this.
struct ManifestFile {
    std::string name = "lockstep.toml";
    std::string root_table{}; ///< dotted; empty where the keys stand at the top of the file

    static ManifestFile pyproject() { return {"pyproject.toml", "tool.lockstep"}; }
    /// The kind of manifest that a file is, going by its name.
    static ManifestFile at(std::string_view path) {
        return path.substr(path.rfind('/') + 1) == pyproject().name ? pyproject() : ManifestFile();
    }
    bool is_pyproject() const { return !root_table.empty(); }

    /// Where a shared setting stands, as in "put this line at the top of lockstep.toml".
    std::string top() const {
        return is_pyproject() ? "below `[" + root_table + "]` in " + name : "at the top of " + name;
    }
    /// Where any setting stands, as in "set `python` in lockstep.toml".
    std::string place() const {
        return is_pyproject() ? "`[" + root_table + "]` of " + name : name;
    }
    /// The heading of one of the manifest's tables: `[targets.cpu]` for `targets.cpu`.
    std::string heading(std::string_view table) const {
        return "[" + root_table + (root_table.empty() ? "" : ".") + std::string(table) + "]";
    }
};

} // namespace lockstep
