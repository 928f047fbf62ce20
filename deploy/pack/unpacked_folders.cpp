#include "deploy/pack/unpacked_folders.hpp"

#include "base/archive/tar.hpp"
#include "base/io/listing.hpp"
#include "base/os/drafts.hpp"
#include "base/text.hpp"
#include "install/store/member_path.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <set>
#include <unistd.h>

namespace lockstep::deploy {
namespace {

constexpr std::size_t unpacked_name_size = 16;

/// Symlinks are made last, in folders that exist by then, so that no write passes through one.
void unpack_folder_archive(TarReader archive, const fs::path& root) {
    std::vector<std::pair<fs::path, std::string>> links;
    make_directories(root);
    while (const auto entry = archive.next()) {
        const fs::path path = root / member_path(entry->name);
        make_directories(entry->kind == TarEntry::Kind::folder ? path : path.parent_path());
        if (entry->kind == TarEntry::Kind::symlink) {
            links.emplace_back(path, entry->link_target);
        } else if (entry->kind == TarEntry::Kind::file) {
            File file(path, O_WRONLY | O_CREAT | O_EXCL, (entry->mode & 0100U) != 0 ? 0777 : 0666);
            copy_bytes(archive, [&file](std::string_view piece) { file.write(piece); });
            file.close();
        }
    }
    for (const auto& [path, target] : links) {
        if (::symlink(target.c_str(), path.c_str()) != 0) {
            throw file_failure("make the link", path);
        }
    }
}

/// The first of the archive's files and links that `root` lacks or has otherwise.
std::optional<std::string> first_difference(TarReader archive, const fs::path& root) {
    while (const auto entry = archive.next()) {
        const fs::path path = root / member_path(entry->name);
        std::error_code absent;
        if (entry->kind == TarEntry::Kind::symlink && !fs::is_symlink(path, absent)) {
            return entry->name;
        }
        if (entry->kind == TarEntry::Kind::file &&
            (!fs::is_regular_file(path, absent) ||
             Sha256::of_file(path) != identify(archive).sha256)) {
            return entry->name;
        }
    }
    return std::nullopt;
}

/// Changes when anything in the folder does, but for what importing and building leave.
std::string folder_stamp(const fs::path& folder) {
    std::set<std::string> lines;
    for (fs::recursive_directory_iterator next(folder), end; next != end; ++next) {
        const fs::path path = next->path().lexically_relative(folder);
        if (path.filename() == "__pycache__" || path.extension() == ".egg-info") {
            next.disable_recursion_pending();
        } else if (!next->is_symlink() && next->is_regular_file()) {
            lines.insert(fmt::format("{} {} {}", path.string(), next->file_size(),
                                     next->last_write_time().time_since_epoch().count()));
        } else {
            lines.insert(path.string());
        }
    }
    return Sha256::of(join(std::vector(lines.begin(), lines.end()), "\n")).hex();
}

/// Holds the stamp that a folder had when it was unpacked.
fs::path stamp_file(const fs::path& folder) {
    return folder.string() + ".stamp";
}

/// The records, joined, that say where the packages of all generations were installed from.
std::string package_origins(const Prefix& prefix) {
    std::string origins;
    for (const std::string& generation : prefix.generations()) {
        const fs::path lib = prefix.folder(generation) / "lib";
        for (const std::string& python : names_in(lib)) {
            const fs::path site = lib / python / "site-packages";
            if (!python.starts_with("python") || !leads_to_folder(site)) {
                continue;
            }
            for (const std::string& name : names_in(site)) {
                if (name.ends_with(".dist-info")) {
                    origins += read_file_if_present(site / name / "direct_url.json").value_or("");
                }
            }
        }
    }
    return origins;
}

} // namespace

UnpackedFolders::UnpackedFolders(const Prefix& prefix, bool may_write, Reporter& reporter)
    : prefix_(prefix),
      home_(prefix.path().parent_path() /
            fmt::format(".{}.lockstep/folders", prefix.path().filename().string())),
      may_write_(may_write), reporter_(reporter) {}

fs::path UnpackedFolders::provide(const Pack& pack, const PackMember& member, bool editable) {
    const std::lock_guard lock(mutex_);
    const std::string name = member.sha256.hex().substr(0, unpacked_name_size);
    if (const auto known = provided_.find(name); known != provided_.end()) {
        return known->second;
    }
    take_turn();
    fs::path folder = home_ / name;
    if (!fs::exists(folder)) {
        folder = unpack(pack, member, folder);
    } else if (const auto path = first_difference(pack.open_tar(member), folder)) {
        const std::string change =
            fmt::format("`{}` is no longer as it is in the pack", (folder / *path).string());
        if (editable) {
            reporter_.warning(change, fmt::format("for the pack's files, move `{}` away and run "
                                                  "this again",
                                                  folder.string()));
        } else {
            if (may_write_) {
                const fs::path aside = folder.string() + ".changed-" + unique_suffix();
                move_path(folder, aside);
                reporter_.note(fmt::format("{}, so its folder is unpacked again; the old one is "
                                           "now `{}`",
                                           change, aside.string()));
            }
            folder = unpack(pack, member, folder);
        }
    }
    return provided_[name] = folder;
}

void UnpackedFolders::prune() {
    if (!may_write_ || names_in(home_).empty()) {
        return;
    }
    take_turn();
    sweep_drafts(home_);
    const std::string origins = package_origins(prefix_);
    for (const std::string& name : names_in(home_)) {
        if (name.size() != unpacked_name_size || !is_lower_hex(name) || provided_.contains(name) ||
            origins.find("/folders/" + name) != std::string::npos) {
            continue;
        }
        if (read_file_if_present(stamp_file(home_ / name)) == folder_stamp(home_ / name)) {
            move_path(home_ / name, AtomicFolder(new_draft_in(home_)).draft());
            remove_tree(stamp_file(home_ / name));
        } else {
            reporter_.note(fmt::format("nothing uses `{}` any more, but it has been changed, so "
                                       "it is yours to remove",
                                       (home_ / name).string()));
        }
    }
}

void UnpackedFolders::take_turn() {
    if (may_write_ && !turn_) {
        turn_ = FileLock::acquire(home_.string() + ".lock", reporter_);
    }
}

fs::path UnpackedFolders::unpack(const Pack& pack, const PackMember& member, fs::path folder) {
    if (!may_write_) {
        folder = (scratch_ ? *scratch_ : scratch_.emplace()).path() / folder.filename();
    }
    const AtomicFolder unpacked(new_draft_in(folder.parent_path()));
    unpack_folder_archive(pack.open_tar(member), unpacked.draft());
    write_file_atomically(stamp_file(folder), folder_stamp(unpacked.draft()));
    unpacked.commit(folder);
    return folder;
}

} // namespace lockstep::deploy
