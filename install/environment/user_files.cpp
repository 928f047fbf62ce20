#include "install/environment/user_files.hpp"

#include "base/lists.hpp"
#include "install/environment/generation.hpp"
#include "install/store/member_path.hpp"
#include "install/tree/inventory.hpp"

#include <algorithm>
#include <cerrno>
#include <fcntl.h>
#include <fmt/format.h>
#include <mutex>
#include <sys/stat.h>
#include <unistd.h>

namespace lockstep {
namespace {

std::optional<Inventory> inventory_if_sound(const fs::path& tree) try {
    return load_inventory(tree);
} catch (const Error&) {
    return std::nullopt;
}

/// Moving needs the right to write to the old parent and, for a folder, to the folder itself.
void move_out(const fs::path& from, const fs::path& to) {
    std::error_code left_to_rename;
    const fs::file_status status = fs::symlink_status(from, left_to_rename);
    for (const fs::path& folder : {from.parent_path(), fs::is_directory(status) ? from : ""}) {
        fs::permissions(folder, fs::perms::owner_write, fs::perm_options::add, left_to_rename);
    }
    move_path(from, to);
    if (fs::is_directory(status)) {
        fs::permissions(to, status.permissions(), left_to_rename);
    }
}

/// Tells the user's files in one tree from lockstep's.
class UserFileSearch {
public:
    UserFileSearch(const fs::path& tree, std::time_t installed, fs::path successor)
        : tree_(tree), successor_(std::move(successor)), installed_(installed) {
        auto own = inventory_if_sound(tree);
        // A purge may have taken the inventory, and the successor has most of the same files.
        has_own_inventory_ = own.has_value();
        inventory_ = own ? std::move(*own) : inventory_if_sound(successor_).value_or(Inventory());
        // After `touch` or a copy, times say nothing.
        if (struct stat status{}; fstatat(tree_.descriptor(), inventory_name, &status, 0) != 0 ||
                                  status.st_mtime != fixed_time) {
            installed_ = 0;
        }
    }

    std::vector<std::string> run() {
        return transformed(
            list_tree(tree_, [this](const FoundEntry& each) { return choose(each); }),
            &FoundEntry::path);
    }

private:
    EntryChoice choose(const FoundEntry& entry) {
        const InventoryEntry* listed = find_path(inventory_, entry.path);
        if (listed == nullptr && is_ignored(entry.path)) {
            return {.is_listed = false, .is_entered = false};
        }
        const bool enters = entry.kind == FoundEntry::Kind::folder &&
                            (listed != nullptr || !has_own_inventory_ ||
                             holds_installed(entry.path) || is_behind_symlink(entry.path));
        return {.is_listed = !enters && !is_locksteps(entry, listed), .is_entered = enters};
    }

    bool holds_installed(const std::string& folder) const {
        const auto next =
            std::ranges::lower_bound(inventory_, folder + '/', {}, &InventoryEntry::path);
        return next != inventory_.end() && next->path.starts_with(folder + '/');
    }

    /// A copy that followed symlinks has a folder where one was installed.
    bool is_behind_symlink(std::string_view path) const {
        while (!(path = folder_of(path)).empty()) {
            if (const InventoryEntry* above = find_path(inventory_, path)) {
                return above->kind == FoundEntry::Kind::symlink;
            }
        }
        return false;
    }

    bool is_locksteps(const FoundEntry& entry, const InventoryEntry* listed) {
        struct stat status{};
        if (fstatat(tree_.descriptor(), entry.path.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
            tree_.fail("read", entry.path);
        }
        if (!has_own_inventory_ && status.st_mtime == fixed_time) {
            return true;
        }
        if (listed == nullptr) {
            return entry.kind == FoundEntry::Kind::file && is_behind_symlink(entry.path) &&
                   is_installed_content(examine(tree_, entry).sha256);
        }
        // A file that was moved here keeps its time. Each new hard link renews the other one.
        const std::time_t changed =
            std::max(status.st_mtime, status.st_nlink == 1 ? status.st_ctime : 0);
        const bool is_untouched =
            static_cast<std::uint64_t>(status.st_size) == listed->size && changed < installed_;
        const bool was_followed = listed->kind == FoundEntry::Kind::symlink &&
                                  entry.kind == FoundEntry::Kind::file && installed_ == 0;
        if (is_untouched || was_followed || status.st_size == 0) {
            return true;
        }
        const Sha256 content = examine(tree_, entry).sha256;
        return content == listed->sha256 || is_in_successor(entry.path, content);
    }

    bool is_installed_content(const Sha256& content) {
        std::call_once(contents_listed_, [this] {
            for (const InventoryEntry& entry : inventory_) {
                contents_.insert(entry.sha256);
            }
        });
        return contents_.contains(content);
    }

    bool is_in_successor(const std::string& path, const Sha256& content) const {
        return leads_to_file(successor_ / path) && Sha256::of_file(successor_ / path) == content;
    }

    Folder tree_;
    fs::path successor_;
    std::time_t installed_;
    bool has_own_inventory_ = false;
    Inventory inventory_;
    std::once_flag contents_listed_;
    std::set<Sha256> contents_;
};

} // namespace

std::vector<std::string> user_files_in(const fs::path& tree, std::time_t installed,
                                       const fs::path& successor) {
    return is_scrap(tree) ? std::vector<std::string>()
                          : UserFileSearch(tree, installed, successor).run();
}

fs::path keep_user_files(const Prefix& prefix, const fs::path& tree,
                         const std::vector<std::string>& paths, const std::string& name) {
    fs::path kept = prefix.path().parent_path() / "kept";
    // An environment or a file may itself be called `kept`.
    while (fs::exists(fs::symlink_status(kept)) && !fs::is_directory(fs::symlink_status(kept))) {
        kept += "-files";
    }
    make_directories(kept);
    // The tree's own mode has said who may read these files.
    const auto mode = static_cast<mode_t>(fs::status(tree).permissions()) | S_IRWXU;
    fs::path folder = kept / name;
    for (unsigned number = 2; ::mkdir(folder.c_str(), mode) != 0; ++number) {
        if (errno != EEXIST) {
            throw file_failure("make the folder", folder);
        }
        folder = kept / fmt::format("{}-{}", name, number);
    }
    try {
        for (const std::string& path : paths) {
            make_directories((folder / path).parent_path());
            move_out(tree / path, folder / path);
        }
    } catch (const Error&) {
        ::rmdir(folder.c_str());
        throw;
    }
    return folder;
}

} // namespace lockstep
