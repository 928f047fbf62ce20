#pragma once

#include "interop/import/import.hpp"
#include "lockfiles/lock/lock.hpp"

namespace lockstep::interop::locks {

// Another tool's lock: pylock.toml, uv.lock, poetry.lock, pixi.lock, conda-lock.yml or an explicit
// list. Names are normalised, and addresses hold no secrets.

/// A file with its address, and the hashes that a lock of ours has no place for.
struct PackageFile : LockedFile {
    std::string url; ///< or a path
    std::optional<std::string> md5;
    std::string other_hash; ///< the name of its first algorithm that is neither that nor SHA-256
};

/// A dependency that a uv.lock has resolved to one of its entries.
struct UvEdge {
    std::size_t entry = 0;
    std::vector<std::string> extras;
    pypi::Marker marker;
};

/// One of a project's own requirements. It names no URL: the entry that meets it says where from.
struct UvDeclared {
    pypi::Requirement requirement;
    std::string group; ///< empty for a dependency or an extra
};

/// What a uv.lock records of the packages that an entry needs.
struct UvLinks {
    std::vector<UvEdge> always;
    std::map<std::string, std::vector<UvEdge>> extras;
    std::map<std::string, std::vector<UvEdge>> groups;
    std::vector<UvDeclared> declared;
};

/// A dependency in a poetry.lock, or of the project that it was made for.
struct PoetryNeed {
    pypi::Requirement request;
    std::vector<std::size_t> fitting{}; ///< the entries that could meet it
    bool is_optional = false;
    std::vector<std::string> extras{}; ///< those that bring it, if it is optional
    std::string group{};               ///< the project's; empty for `main`
    bool is_request = false; ///< the project states it, where a lock with groups only implies it
};

/// One release of a Python project, or one build of a conda package.
struct LockEntry {
    enum class Kind {
        indexed, ///< wheels and sdists of an index
        archive, ///< a wheel or an sdist at `location`
        git,
        folder,
        project, ///< has dependencies, but is not installed itself
        conda,
        unusable, ///< lockstep cannot install it, for the reason in `objection`
    };

    Kind kind = Kind::indexed;
    std::string name;
    std::string version; ///< empty where only a build would tell
    unsigned line = 0;
    std::string source; ///< the address of its index or channel; "" if the lock does not say
    std::vector<PackageFile> files;

    std::string location; ///< the URL or path of an archive, a repository or a folder
    std::string commit;
    std::string subdirectory;
    bool editable = false;
    bool is_recipe = false; ///< a conda package that pixi builds from source
    std::string objection;

    pypi::Marker marker; ///< where a pylock.toml installs it
    pypi::SpecifierSet requires_python;
    std::vector<std::string> requirements; ///< PEP 508
    UvLinks links;
    std::vector<PoetryNeed> needs;
    std::optional<DeclaredMetadata> metadata; ///< what the project says in place of its own

    LockedConda conda;    ///< without its file, which is in `files`
    std::string category; ///< conda-lock's name for a group; "" for `main`

    bool is_conda() const { return kind == Kind::conda || is_recipe; }
};

/// The packages that were solved together for one platform.
struct PlatformSolve {
    std::string environment;
    std::string name; ///< pixi's own name for the platform, else the same as `subdir`
    std::string subdir;
    std::optional<Level> cuda; ///< what its machines are said to have
    unsigned line = 0;
    std::vector<std::string> channels; ///< names or addresses, by priority
    std::vector<std::string> indexes;
    std::optional<Timestamp> exclude_newer;
    std::vector<std::size_t> entries;
};

/// An extra or a dependency group of a uv project. `package` is empty for those of a pylock.toml.
struct Part {
    std::string package;
    std::string name;
    bool is_group = false;
    auto operator<=>(const Part&) const = default;
};

enum class Format { pylock, uv, pixi, conda_lock, explicit_list, poetry };

struct ForeignLock {
    Format format = Format::pylock;
    std::string file;
    std::vector<LockEntry> entries;

    // For the formats that solve each platform apart.
    std::vector<PlatformSolve> solves;
    std::vector<std::string> environments;

    // For those that serve every platform through markers.
    pypi::SpecifierSet requires_python;
    std::vector<std::string> supported; ///< markers, of which one must hold; empty for anywhere
    std::vector<std::size_t> roots;     ///< the entries that are the project itself
    std::vector<Part> parts;
    std::vector<std::string> default_groups;
    std::vector<std::string> main_groups; ///< those that stand for the project's own dependencies
    std::vector<std::vector<Part>> conflicts; ///< of each set, at most one may be chosen
    std::vector<pypi::Requirement> constraints;
    std::vector<pypi::Requirement> overrides;
    std::optional<Timestamp> exclude_newer;
    std::optional<Prerelease> prerelease;

    // For Poetry's.
    bool lists_groups = false; ///< `project_needs` also names every package that is no request
    std::optional<std::vector<PoetryNeed>> project_needs; ///< nothing if they are not known

    std::vector<Diagnostic> remarks;

    bool is_universal() const {
        return format == Format::pylock || format == Format::uv || format == Format::poetry;
    }
};

/// What people call a file of this format, such as `uv.lock`.
std::string_view to_string(Format format);

/// Also true for the lock of a tool that is not supported, which read_lock then refuses by name.
bool is_lock(std::string_view text);

/// Takes text that decode_text has made, and tells the format by content. Throws Error, with `file`
/// and the line, for a lock that is invalid, of an unknown version or of a tool that is not
/// supported. `project` is the text of the pyproject.toml beside it, which has the default
/// groups, and the requests that a poetry.lock leaves out.
ForeignLock read_lock(std::string_view text, const std::string& file,
                      const std::optional<std::string>& project = {});

} // namespace lockstep::interop::locks
