#include "install/build/project_walk.hpp"

#include "base/document/manifest_file.hpp"
#include "base/interrupt.hpp"
#include "base/io/listing.hpp"
#include "base/lists.hpp"
#include "base/os/drafts.hpp"
#include "base/text.hpp"
#include "cache/cache.hpp"
#include "install/store/member_path.hpp"

#include <algorithm>

namespace lockstep {
namespace {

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

/// A copy of the folder travels to other machines and people, and no build needs these.
/// Below the top, a name such as `cacert.pem` may be a package's data.
bool may_hold_credentials(const std::string& name, bool at_top) {
    return is_one_of(name, {".env", ".envrc", ".netrc", ".pypirc", ".npmrc", ".condarc",
                            ".git-credentials", ".ssh", ".aws", ".kaggle"}) ||
           name.starts_with(".env.") ||
           (at_top && any_glob_matches("*.env *.pem uv.toml pip.conf credentials.json "
                                       "secrets.json secrets.toml secrets.y*ml",
                                       name));
}

/// What an experiment tracker writes. A folder `wandb` without runs may hold settings, as Hydra's
/// do.
bool holds_run_logs(const fs::path& folder) {
    const std::string name = folder.filename().string();
    return is_one_of(name, {"mlruns", "lightning_logs"}) ||
           (name == "wandb" && std::ranges::any_of(names_in(folder), [](const std::string& inner) {
                return any_glob_matches("run-2* offline-run-* latest-run debug.log", inner);
            }));
}

/// A mirror, checkouts, or the logs and results of a submission.
bool is_lockstep_folder(const fs::path& folder) {
    return folder.filename() == "lockstep-jobs" || folder.filename() == checkouts_folder_name ||
           path_exists(folder / "lockstep-mirror.json") ||
           (path_exists(folder / "submission.json") &&
            read_file(folder / "submission.json").find("lockstep-submission") != std::string::npos);
}

/// The usual `.gitignore` names `lib`, where some projects keep their packages.
bool holds_python_package(const fs::path& folder) {
    constexpr int most_entries = 32;
    std::error_code error;
    fs::directory_iterator next(folder, error);
    for (int i = 0; i < most_entries && !error && next != fs::directory_iterator(); ++i) {
        if (path_exists(next->path() / "__init__.py")) {
            return true;
        }
        next.increment(error);
    }
    return false;
}

/// Whether an entry is left out of every view that does not name it.
bool is_no_source(const fs::directory_entry& entry, bool at_top) {
    const std::string name = entry.path().filename().string();
    if (is_one_of(name,
                  {".git", ".hg", ".svn", ".lockstep", ".lockstep-turn", "__pycache__", ".tox",
                   ".nox", ".pixi", ".eggs", ".ipynb_checkpoints", "lockstep.lock"}) ||
        name == ManifestFile().name || may_hold_credentials(name, at_top) ||
        name.starts_with(draft_name_start) || name.ends_with(".egg-info") ||
        (at_top && glob_matches("slurm-*.out", name))) {
        return true;
    }
    if (std::error_code gone;
        !entry.is_directory(gone) || path_exists(entry.path() / "__init__.py")) {
        return false;
    }
    return is_lockstep_folder(entry) || Cache::is_at(entry) || holds_run_logs(entry) ||
           std::ranges::any_of(
               std::initializer_list<const char*>{"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG",
                                                  "CMakeCache.txt"},
               [&entry](const char* sign) { return path_exists(entry.path() / sign); });
}

PathPatterns gitignore_of(const fs::path& folder) {
    return leads_to_file(folder / ".gitignore")
               ? PathPatterns::of_gitignore(read_file(folder / ".gitignore"))
               : PathPatterns();
}

/// Those of the folders above `top`, up to the lockstep project around it, nearest first and each
/// after the way from there to `top`. None if they ignore `top` itself, as they do a second
/// checkout.
std::vector<std::pair<std::string, PathPatterns>> gitignores_above(const fs::path& top) {
    std::vector<std::pair<std::string, PathPatterns>> found;
    for (fs::path folder = top;
         !path_exists(folder / "lockstep.lock") && !path_exists(folder / ManifestFile().name);) {
        if (!folder.has_relative_path()) {
            return {};
        }
        folder = folder.parent_path();
        const std::string way = top.lexically_relative(folder).string();
        const PathPatterns& patterns = found.emplace_back(way + '/', gitignore_of(folder)).second;
        for (std::string_view part = way; !part.empty(); part = folder_of(part)) {
            if (patterns.verdict(part, true) == true) {
                return {};
            }
        }
    }
    return found;
}

class ProjectWalk {
public:
    ProjectWalk(const fs::path& top, const FolderView& view, bool by_name,
                std::optional<std::size_t> limit)
        : top_(fs::canonical(top)), shipped_(view.shipped),
          include_(PathPatterns::of_paths(view.include)), by_name_(by_name), left_(limit) {
        if (shipped_) {
            outer_ignores_ = gitignores_above(top_);
        }
        walk("", false);
    }

    std::vector<FoundEntry> entries() && { return std::move(entries_); }

private:
    /// `is_dropped`: the folder is left out, and is entered only for what the view includes.
    void walk(const std::string& folder, bool is_dropped) {
        check_interrupt();
        const std::vector<fs::directory_entry> found = list(folder);
        ignores_.emplace_back(folder, shipped_ || folder.empty() ? gitignore_of(top_ / folder)
                                                                 : PathPatterns());
        for (const fs::directory_entry& entry : found) {
            visit(entry, folder + entry.path().filename().string(), is_dropped);
        }
        ignores_.pop_back();
    }

    void visit(const fs::directory_entry& entry, const std::string& path, bool is_dropped) {
        const FoundEntry::Kind kind = kind_of(entry);
        const bool is_folder = kind == FoundEntry::Kind::folder;
        const std::optional<bool> listed =
            include_.verdict(path, is_folder, PathPatterns::Parents::count);
        is_dropped = is_dropped || (shipped_ && (listed == false || is_ignored(path, is_folder))) ||
                     is_data_folder(entry, path);
        const bool is_passed = is_folder && include_.leads_into(path, false);
        if (kind == FoundEntry::Kind::special || (is_dropped && listed != true && !is_passed)) {
            return;
        }
        if (is_no_source(entry, ignores_.size() == 1) ||
            (kind == FoundEntry::Kind::file && !by_name_ && is_lockstep_output(entry))) {
            if (!include_.spells_out(path)) {
                return;
            }
            is_dropped = true;
        }
        const std::size_t before = entries_.size();
        entries_.push_back({path, kind});
        if (is_folder) {
            walk(path + '/', is_dropped);
        }
        if (is_dropped && listed != true && entries_.size() == before + 1) {
            entries_.pop_back();
        }
    }

    std::vector<fs::directory_entry> list(const std::string& folder) {
        std::error_code error;
        std::vector<fs::directory_entry> found;
        for (fs::directory_iterator next(top_ / folder, error), end;
             !error && next != end && left_ != 0U; next.increment(error)) {
            found.push_back(*next);
            left_ = left_ ? std::optional(*left_ - 1) : std::nullopt;
        }
        if (error && !left_) {
            throw file_failure("read", top_ / folder, error.value());
        }
        std::sort(found.begin(), found.end());
        return found;
    }

    /// A link to a file outside the project counts as that file, so that copies are whole.
    FoundEntry::Kind kind_of(const fs::directory_entry& entry) const {
        std::error_code gone;
        if (entry.is_symlink(gone) &&
            (!entry.is_regular_file(gone) ||
             rest_below(fs::canonical(entry.path(), gone).native(), top_.native()))) {
            return FoundEntry::Kind::symlink;
        }
        if (entry.is_regular_file(gone)) {
            return FoundEntry::Kind::file;
        }
        return entry.is_directory(gone) ? FoundEntry::Kind::folder : FoundEntry::Kind::special;
    }

    /// As in git, the nearest `.gitignore` that has a matching line decides.
    bool is_ignored(const std::string& path, bool is_folder) const {
        for (std::size_t level = ignores_.size(); level-- > 0;) {
            const auto& [folder, patterns] = ignores_[level];
            if (const auto verdict = patterns.verdict(path.substr(folder.size()), is_folder)) {
                return *verdict;
            }
        }
        for (const auto& [way, patterns] : outer_ignores_) {
            if (const auto verdict = patterns.verdict(way + path, is_folder)) {
                return *verdict;
            }
        }
        return false;
    }

    /// An ignored folder at the top holds data or results, which even a build at home does not see.
    bool is_data_folder(const fs::directory_entry& entry, const std::string& path) const {
        if (std::error_code gone; ignores_.size() > 1 || !entry.is_directory(gone)) {
            return false;
        }
        const PathPatterns& ignore = ignores_.front().second;
        return ignore.verdict(path, true).value_or(is_one_of(path, {"build", "dist"})) &&
               !ignore.leads_into(path, true) && !path_exists(entry.path() / "__init__.py") &&
               !holds_python_package(entry);
    }

    fs::path top_;
    bool shipped_;
    PathPatterns include_;
    bool by_name_;
    std::optional<std::size_t> left_;
    /// The `.gitignore` of each folder from the top to the one being walked, after its path.
    std::vector<std::pair<std::string, PathPatterns>> ignores_;
    /// Those above the top, nearest first, after the way from each to the top.
    std::vector<std::pair<std::string, PathPatterns>> outer_ignores_;
    std::vector<FoundEntry> entries_;
};

} // namespace

std::vector<FoundEntry> project_files(const fs::path& top, const FolderView& view, bool by_name,
                                      std::optional<std::size_t> limit) {
    return ProjectWalk(top, view, by_name, limit).entries();
}

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
    return contains(words, word);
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

bool is_cython_output(const fs::path& file) {
    const std::string stem = file.stem().string();
    return is_one_of(file.extension().string(), {".c", ".cpp"}) &&
           (path_exists(file.parent_path() / (stem + ".pyx")) ||
            path_exists(file.parent_path() / (stem + ".py")));
}

} // namespace lockstep
