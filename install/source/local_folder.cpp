#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/tar_writer.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "install/source/source_files.hpp"
#include "install/source/source_tree.hpp"
#include "install/store/member_path.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

/// A larger file is known by its size and time, since every `lockstep run` looks at them all.
constexpr std::uint64_t largest_hashed_file = 1'000'000;
/// A linked folder may be a data set of millions of files, so only so many are looked at.
constexpr std::size_t most_linked_entries = 5'000;

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
    return std::ranges::count(words, word) > 0;
}

/// A pack or an image that was written into the project is no part of it.
bool is_lockstep_output(const fs::path& file) {
    using namespace std::string_view_literals;
    constexpr std::string_view mark = "lockstep-pack.json\0"sv;
    if (is_one_of(file.extension().string(), {".sif", ".sqfs", ".squashfs"})) {
        return true;
    }
    std::error_code gone;
    std::string start(mark.size(), ' ');
    if (fs::file_size(file, gone) % 512 == 0) {
        File::open_to_read(file).read_at(0, start.data(), start.size());
    }
    return start == mark || (start.starts_with("blobs/\0"sv) && file.extension() == ".tar");
}

/// A snapshot travels to other machines and people, and no build needs these.
bool may_hold_credentials(const std::string& name) {
    return is_one_of(name, {".env", ".envrc", ".netrc", ".pypirc", ".npmrc", ".condarc",
                            ".git-credentials", ".ssh", ".aws", ".kaggle"}) ||
           name.starts_with(".env.");
}

/// A mirror, or the logs and results of a submission.
bool is_lockstep_folder(const fs::path& folder) {
    return folder.filename() == "lockstep-jobs" || folder_holds(folder, "lockstep-mirror.json") ||
           (folder_holds(folder, "submission.json") &&
            read_file(folder / "submission.json").find("lockstep-submission") != std::string::npos);
}

/// The usual `.gitignore` names `lib`, where some projects keep their packages.
bool holds_python_package(const fs::path& folder) {
    constexpr int most_entries = 32;
    std::error_code error;
    fs::directory_iterator next(folder, error);
    for (int i = 0; i < most_entries && !error && next != fs::directory_iterator(); ++i) {
        if (folder_holds(*next, "__init__.py")) {
            return true;
        }
        next.increment(error);
    }
    return false;
}

/// Lists the files of a local project that a build may read.
class ProjectWalk {
public:
    /// `by_name` opens no file, and so lists packs too. With a `limit`, the list ends after so
    /// many entries and passes over what cannot be read.
    explicit ProjectWalk(const fs::path& top, bool by_name = false,
                         std::optional<std::size_t> limit = std::nullopt)
        : top_(fs::canonical(top)), by_name_(by_name), left_(limit) {
        const std::string text = read_file_if_present(top_ / ".gitignore").value_or("");
        for (const std::string_view line : split(text, '\n')) {
            std::string_view pattern = trim(line);
            const bool is_exception = pattern.starts_with('!');
            pattern.remove_prefix(is_exception ? 1 : 0);
            pattern.remove_prefix(pattern.starts_with('/') ? 1 : 0);
            if (is_exception) {
                kept_.emplace_back(pattern.substr(0, pattern.find('/')));
            } else if (!pattern.starts_with('#')) {
                ignored_.emplace_back(pattern.substr(0, pattern.find_last_not_of('/') + 1));
            }
        }
        walk("");
    }

    /// Folders come before their members.
    const std::vector<FoundEntry>& entries() const { return entries_; }

    bool git_ignores(const std::string& name) const {
        const auto matches = [&name](const std::string& glob) { return glob_matches(glob, name); };
        return std::ranges::none_of(kept_, matches) && std::ranges::any_of(ignored_, matches);
    }

private:
    void walk(const std::string& folder) {
        check_interrupt();
        std::error_code error;
        std::vector<fs::directory_entry> found;
        for (fs::directory_iterator next(top_ / folder, error), end;
             !error && next != end && left_ != 0U; next.increment(error)) {
            found.push_back(*next);
            left_ = left_ ? std::optional(*left_ - 1) : std::nullopt;
        }
        if (error && !left_) {
            throw system_failure(fmt::format("cannot read `{}`", (top_ / folder).string()),
                                 error.value());
        }
        std::sort(found.begin(), found.end());
        for (const fs::directory_entry& entry : found) {
            const std::string name = entry.path().filename().string();
            const FoundEntry::Kind kind = kind_of(entry);
            if (kind == FoundEntry::Kind::special || is_left_out(entry, name, folder.empty()) ||
                (kind == FoundEntry::Kind::file && !by_name_ && is_lockstep_output(entry))) {
                continue;
            }
            entries_.push_back({folder + name, kind});
            if (kind == FoundEntry::Kind::folder) {
                walk(folder + name + '/');
            }
        }
    }

    /// A link to a file outside the project counts as that file, so that copies are whole.
    FoundEntry::Kind kind_of(const fs::directory_entry& entry) const {
        std::error_code gone;
        if (entry.is_symlink(gone) &&
            (!entry.is_regular_file(gone) ||
             fs::canonical(entry.path(), gone).string().starts_with(top_.string() + '/'))) {
            return FoundEntry::Kind::symlink;
        }
        if (entry.is_regular_file(gone)) {
            return FoundEntry::Kind::file;
        }
        return entry.is_directory(gone) ? FoundEntry::Kind::folder : FoundEntry::Kind::special;
    }

    bool is_left_out(const fs::directory_entry& entry, const std::string& name, bool at_top) const {
        if (is_one_of(name, {".git", ".hg", ".svn", ".lockstep", "__pycache__", ".tox", ".nox",
                             ".eggs", ".ipynb_checkpoints", "lockstep.lock", "lockstep.toml"}) ||
            may_hold_credentials(name) || name.starts_with(".lockstep-draft-") ||
            name == ".lockstep-turn" || name.ends_with(".egg-info") ||
            (at_top && glob_matches("slurm-*.out", name))) {
            return true;
        }
        if (std::error_code gone; !entry.is_directory(gone) || folder_holds(entry, "__init__.py")) {
            return false;
        }
        const auto matches = [&name](const std::string& glob) { return glob_matches(glob, name); };
        if (at_top && std::ranges::none_of(kept_, matches) &&
            std::ranges::any_of(ignored_, matches) && !holds_python_package(entry)) {
            return true;
        }
        return is_lockstep_folder(entry) ||
               std::ranges::any_of(
                   std::initializer_list<const char*>{"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG",
                                                      "packages-v1", "CMakeCache.txt"},
                   [&entry](const char* sign) { return folder_holds(entry, sign); });
    }

    fs::path top_;
    bool by_name_;
    std::optional<std::size_t> left_;
    std::vector<std::string> ignored_{"build", "dist"};
    std::vector<std::string> kept_;
    std::vector<FoundEntry> entries_;
};

bool is_runnable(const fs::path& file) {
    return (fs::status(file).permissions() & fs::perms::owner_exec) != fs::perms::none;
}

std::string file_stamp(const fs::path& file) {
    return fmt::format("{} {}", fs::file_size(file),
                       fs::last_write_time(file).time_since_epoch().count());
}

std::string copied_state(const fs::path& file) {
    return (is_runnable(file) ? "x" : "-") + (fs::file_size(file) > largest_hashed_file
                                                  ? file_stamp(file)
                                                  : Sha256::of_file(file).hex());
}

bool is_build_script(const fs::path& file) {
    return file.extension() == ".cmake" ||
           is_one_of(file.filename().string(), {"pyproject.toml", "setup.py", "setup.cfg",
                                                "CMakeLists.txt", "meson.build", "Cargo.toml"});
}

bool is_compiled_source(const fs::path& file) {
    return is_one_of(to_lower(file.extension().string()),
                     {".c",   ".cc",  ".cpp", ".cxx", ".cu",  ".cuh", ".h",   ".hh",  ".hpp",
                      ".hxx", ".inl", ".tpp", ".hip", ".pyx", ".pxd", ".pxi", ".pyf", ".f",
                      ".for", ".f77", ".f90", ".f95", ".f03", ".f08", ".rs"});
}

/// Nothing for a file that an editable build does not depend on.
std::optional<std::string> editable_state(const fs::path& file, const std::string& path) {
    const std::string ending = file.extension().string();
    if (is_build_script(file)) {
        return Sha256::of_file(file).hex();
    }
    if (is_compiled_source(file)) {
        // Extensions are built in place, so going back to earlier bytes needs a build too.
        const std::string stem = file.stem().string();
        const bool is_generated = (ending == ".c" || ending == ".cpp") &&
                                  (folder_holds(file.parent_path(), stem + ".pyx") ||
                                   folder_holds(file.parent_path(), stem + ".py"));
        return is_generated ? std::nullopt : std::optional(file_stamp(file));
    }
    const bool is_package = name_of(path) == "__init__.py" && std::ranges::count(path, '/') <= 2;
    return is_package ? std::optional("") : std::nullopt;
}

/// The copy links to the same folder, so the build reads its files. Those of a Python package all
/// count; of any other folder, which may take a job's results, only code does.
std::string linked_folder_state(const fs::path& link, bool editable) {
    const bool is_package = folder_holds(link, "__init__.py");
    const ProjectWalk walk(link, true, most_linked_entries);
    std::string states;
    for (const FoundEntry& entry : walk.entries()) {
        const fs::path file = link / entry.path;
        const bool counts = is_package || is_build_script(file) || is_compiled_source(file) ||
                            is_one_of(file.extension().string(), {".py", ".pyi"});
        if (entry.kind == FoundEntry::Kind::file && counts) {
            const auto state = editable ? editable_state(file, entry.path) : copied_state(file);
            states += state ? entry.path + '\0' + *state + '\0' : "";
        }
    }
    return states;
}

/// Nothing for a link that does not matter to the build.
std::optional<std::string> link_state(const fs::path& link, const fs::path& top, bool editable) {
    std::string state = editable ? "" : "-> " + fs::read_symlink(link).string();
    if (std::error_code gone;
        fs::is_directory(link, gone) &&
        !(fs::canonical(link).string() + '/').starts_with(top.string() + '/')) {
        try {
            state += linked_folder_state(link, editable);
        } catch (const Error&) {
            check_interrupt();
            state += "unreadable";
        }
    }
    return state.empty() ? std::nullopt : std::optional(state);
}

} // namespace

bool folder_holds(const fs::path& folder, const std::string& name) {
    std::error_code absent;
    return fs::exists(folder / name, absent);
}

fs::path local_folder(const LockedPackage& package, const Locate& locate) {
    const std::string url = locate(package.url);
    std::error_code absent;
    if (!url.starts_with("file:") || !fs::is_directory(file_url_path(url), absent)) {
        throw Error(ErrorCode::not_found,
                    fmt::format("cannot find the folder of `{}`", package.name),
                    {fmt::format("`{}` is no folder on this machine",
                                 url.starts_with("file:") ? file_url_path(url).string()
                                                          : without_credentials(url))},
                    "copy the folder here, or correct its path in the manifest");
    }
    return fs::canonical(file_url_path(url));
}

Sha256 local_folder_digest(const fs::path& folder, bool editable) {
    const ProjectWalk walk(folder, editable);
    Sha256Hasher hasher;
    for (const FoundEntry& entry : walk.entries()) {
        const fs::path file = folder / entry.path;
        std::optional<std::string> state;
        try {
            if (entry.kind == FoundEntry::Kind::file) {
                state = editable ? editable_state(file, entry.path) : copied_state(file);
            } else if (entry.kind == FoundEntry::Kind::symlink) {
                state = link_state(file, folder, editable);
            }
        } catch (const fs::filesystem_error&) {
            state = "vanished";
        }
        if (state) {
            hasher.update(entry.path + '\0' + *state + '\0');
        }
    }
    return hasher.finish();
}

std::string extensions_in_place(const fs::path& folder) {
    const ProjectWalk walk(folder, true);
    std::string stamps;
    for (const FoundEntry& entry : walk.entries()) {
        if (entry.kind == FoundEntry::Kind::file && entry.path.ends_with(".so")) {
            stamps += fmt::format("{} {}\n", entry.path, file_stamp(folder / entry.path));
        }
    }
    return stamps;
}

void copy_local_folder(const fs::path& from, const fs::path& to) {
    const ProjectWalk walk(from);
    make_directories(to);
    for (const FoundEntry& entry : walk.entries()) {
        const fs::path source = from / entry.path;
        const fs::path copy = to / entry.path;
        if (entry.kind == FoundEntry::Kind::folder) {
            make_directories(copy);
        } else if (entry.kind == FoundEntry::Kind::symlink) {
            const fs::path target = fs::weakly_canonical(source);
            const bool is_inside = target.string().starts_with(from.string() + '/');
            fs::create_symlink(is_inside ? target.lexically_relative(source.parent_path()) : target,
                               copy);
        } else {
            fs::copy_file(source, copy);
            fs::permissions(copy, static_cast<fs::perms>(is_runnable(source) ? 0755 : 0644));
            fs::last_write_time(copy, fs::last_write_time(source));
        }
    }
}

std::vector<std::string> ignored_files_archived(const fs::path& folder) {
    const ProjectWalk walk(folder);
    std::vector<std::string> names;
    for (const FoundEntry& entry : walk.entries()) {
        if (entry.kind == FoundEntry::Kind::file && entry.path.find('/') == std::string::npos &&
            walk.git_ignores(entry.path)) {
            names.push_back(entry.path);
        }
    }
    return names;
}

void archive_local_folder(const fs::path& folder,
                          const std::function<void(std::string_view)>& sink) {
    const ProjectWalk walk(folder);
    TarWriter tar(sink);
    for (const FoundEntry& entry : walk.entries()) {
        const fs::path file = folder / entry.path;
        TarEntry member{.name = entry.path, .mode = 0755, .modified = fixed_time};
        if (entry.kind == FoundEntry::Kind::folder) {
            member.kind = TarEntry::Kind::folder;
        } else if (entry.kind == FoundEntry::Kind::symlink) {
            member.kind = TarEntry::Kind::symlink;
            const fs::path written = fs::read_symlink(file);
            const fs::path target = fs::weakly_canonical(written.is_absolute() ? written : "/");
            const fs::path top = fs::canonical(folder);
            member.link_target = target.string().starts_with(top.string() + '/')
                                     ? target.lexically_relative((top / entry.path).parent_path())
                                     : written;
        } else {
            member.size = fs::file_size(file);
            member.mode = is_runnable(file) ? 0755 : 0644;
        }
        tar.add(member);
        if (member.kind == TarEntry::Kind::file) {
            const fs::path real = fs::canonical(file);
            Folder(real.parent_path()).read(real.filename(), [&tar](auto part) {
                tar.write(part);
            });
        }
    }
    tar.finish();
}

} // namespace lockstep
