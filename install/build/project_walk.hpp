#pragma once

#include "install/build/path_patterns.hpp"
#include "install/store/folder.hpp"

namespace lockstep {

/// Which of a local folder's files are meant.
struct FolderView {
    /// Whether the files go to other machines or people. Then all that `.gitignore` files name is
    /// left out, and so is what `include` lists after a `!`.
    bool shipped = false;
    std::vector<std::string> include{}; ///< from `[build.NAME]`
};

/// Lists the files of a local project that a build may read: none of version control, credentials,
/// environments or build outputs, unless the view includes them.
class ProjectWalk {
public:
    /// `by_name` opens no file, and so lists packs too. With a `limit`, the list ends after so
    /// many entries and passes over what cannot be read.
    ProjectWalk(const fs::path& top, const FolderView& view, bool by_name = false,
                std::optional<std::size_t> limit = std::nullopt);

    /// Folders come before their members.
    const std::vector<FoundEntry>& entries() const { return entries_; }

private:
    /// `is_dropped`: the folder is left out, and is entered only for what the view includes.
    void walk(const std::string& folder, bool is_dropped);
    void visit(const fs::directory_entry& entry, const std::string& path, bool is_dropped);
    std::vector<fs::directory_entry> list(const std::string& folder);
    FoundEntry::Kind kind_of(const fs::directory_entry& entry) const;
    bool is_ignored(const std::string& path, bool is_folder) const;
    bool is_data_folder(const fs::directory_entry& entry, const std::string& path) const;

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

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words);
/// A file such as setup.py or CMakeLists.txt.
bool is_build_script(const fs::path& file);
/// A source file of a language such as C, CUDA, Cython, Fortran or Rust.
bool is_compiled_source(const fs::path& file);
/// A C or C++ file that Cython makes of the file beside it.
bool is_cython_output(const fs::path& file);

} // namespace lockstep
