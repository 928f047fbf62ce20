#pragma once

#include "install/build/path_patterns.hpp"
#include "install/store/folder.hpp"

namespace lockstep {

/// In a project, the folder of its editable git sources.
inline constexpr const char* checkouts_folder_name = "lockstep-checkouts";

/// Which of a local folder's files are meant.
struct FolderView {
    /// Whether the files go to other machines or people. Then all that `.gitignore` files name is
    /// left out, and so is what `include` lists after a `!`.
    bool shipped = false;
    std::vector<std::string> include{}; ///< from `[build.NAME]`
};

/// The files of a local project that a build may read: none of version control, credentials,
/// environments or build outputs, unless the view includes them. Folders come before their members.
///
/// `by_name` opens no file, and so lists packs too. With a `limit`, the list ends after so many
/// entries and passes over what cannot be read.
std::vector<FoundEntry> project_files(const fs::path& top, const FolderView& view,
                                      bool by_name = false,
                                      std::optional<std::size_t> limit = std::nullopt);

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words);
/// A file such as setup.py or CMakeLists.txt.
bool is_build_script(const fs::path& file);
/// A source file of a language such as C, CUDA, Cython, Fortran or Rust.
bool is_compiled_source(const fs::path& file);
/// A C or C++ file that Cython makes of the file beside it.
bool is_cython_output(const fs::path& file);

} // namespace lockstep
