#pragma once

#include "lockfiles/lock/lock.hpp"

namespace lockstep::interop {

/// Where something is. Holds no credentials; a variable in a remote address stays `${NAME}`.
struct ExportPlace {
    std::string url;
    /// From the export's folder, if the manifest names it by a relative path. Starts with a dot.
    std::string path;
};

/// A locked package with those of its addresses that the format needs.
struct ExportedPackage {
    const LockedPackage* locked = nullptr;
    ExportPlace file;  ///< the archive, the repository (without `git+` or a revision) or the folder
    std::string index; ///< the URL of the index that lists it, if one does
    ExportPlace page;  ///< a page or folder that pip's `--find-links` finds it in
};

struct ExportedTarget {
    const LockedTarget* section = nullptr; ///< a part that `with_groups` has made
    std::vector<ExportedPackage> packages; ///< in the lock's order
    /// Each channel's source name and what conda calls it, a name or a URL, in order of priority.
    std::vector<std::pair<std::string, std::string>> channels;
    bool pypi_is_default = false; ///< whether pip finds the source `pypi` without being told
};

struct ExportOptions {
    std::string name;      ///< of the project
    std::string lock_path; ///< from the export's folder
    bool hashes = true;    ///< for the lines that pip reads
};

/// Something that the reader of an export must know, such as what it leaves out.
struct ExportDiagnostic : Diagnostic {
    std::vector<std::string> left_out{}; ///< the packages that installing it does not install
};

struct Export {
    std::string text; ///< opens with the warnings, as comments
    std::vector<ExportDiagnostic> warnings;
    std::size_t packages = 0; ///< how many it holds
};

/// The conda packages, each after those that it needs, and `noarch: python` ones after Python.
std::vector<const LockedPackage*> conda_install_order(const LockedTarget& section);
/// The sources of a section's conda packages and its other channels, in order of priority.
std::vector<std::string> channels_of(const LockedTarget& section);
/// The names of the variables in `text`, sorted.
std::vector<std::string> variables_named(std::string_view text);

/// PEP 751, with the section's groups as groups.
Export write_pylock(const ExportedTarget& target);
Export write_requirements(const ExportedTarget& target, const ExportOptions& options);
/// CEP 23, with every package after those that it needs.
Export write_explicit_list(const ExportedTarget& target);
/// CEP 24.
Export write_environment(const ExportedTarget& target, const ExportOptions& options);
/// CEP 37. No two targets may have the same platform.
Export write_conda_lock(const std::vector<ExportedTarget>& targets, const ExportOptions& options);

} // namespace lockstep::interop
