#include "install/node/left_files.hpp"

#include "base/io/sha256.hpp"
#include "base/program.hpp"
#include "base/text.hpp"
#include "install/environment/user_files.hpp"
#include "install/tree/inventory.hpp"

#include <fmt/format.h>

namespace lockstep {
namespace {

void merge_left_file(const fs::path& from, const InventoryEntry& file, const Folder& into) {
    std::string path = file.path;
    if (fs::exists(fs::symlink_status(into.path() / path)) &&
        examine(into, {path, file.kind}).sha256 != file.sha256) {
        path += '.' + file.sha256.hex().substr(0, 8);
    }
    const fs::path place = into.path() / path;
    if (!fs::exists(fs::symlink_status(place))) {
        const fs::path draft = place.string() + ".partial-" + unique_suffix();
        make_directories(place.parent_path());
        fs::copy(from / file.path, draft, fs::copy_options::copy_symlinks);
        move_path(draft, place);
    }
}

/// False if some are still only in `local`.
bool bring_left_files_home(const fs::path& local, const fs::path& home) try {
    fs::create_directory(home.parent_path());
    // The copy was private, and so are its files.
    fs::create_directory(home, local.parent_path().parent_path());
    const Folder from(local);
    const Folder into(home);
    for (const FoundEntry& found : list_tree(from)) {
        if (found.kind == FoundEntry::Kind::file || found.kind == FoundEntry::Kind::symlink) {
            merge_left_file(local, examine(from, found), into);
        }
    }
    return true;
} catch (const std::runtime_error&) {
    return false;
}

} // namespace

void keep_left_files(const fs::path& link, const fs::path& origin, std::uint64_t made,
                     Reporter& reporter) {
    const fs::path copy = link.parent_path();
    const fs::path tree = copy / symlink_target(link);
    if (tree == copy / "" || !leads_to_folder(tree)) {
        return;
    }
    // A file from the very second of the making is hashed, like any later one.
    const auto paths = user_files_in(tree, static_cast<std::time_t>(made / 1'000'000'000), origin);
    if (paths.empty()) {
        return;
    }
    const std::string name = origin.filename().string() + "-nodes";
    const fs::path local = keep_user_files(Prefix(copy), tree, paths, name);
    const fs::path home = origin.parent_path() / "kept" / name;
    const bool is_home = bring_left_files_home(local, home);
    if (is_home) {
        remove_tree(local);
        std::error_code holds_more;
        fs::remove(local.parent_path(), holds_more);
    }
    reporter.note(fmt::format("kept {}, which lockstep did not write, in `{}`{}",
                              list_first_in_words(each_in_backticks(paths), 3, "other path"),
                              (is_home ? home : local).string(),
                              is_home ? "" : " on " + host_name()));
}

} // namespace lockstep
