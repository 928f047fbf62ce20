#include "install/tree/directory_index.hpp"

#include "base/error.hpp"
#include "base/io/binary.hpp"
#include "base/io/listing.hpp"
#include "base/text.hpp"
#include "install/store/member_path.hpp"
#include "install/tree/inventory.hpp"

#include <algorithm>
#include <cerrno>
#include <fcntl.h>
#include <iterator>
#include <map>
#include <span>
#include <sys/stat.h>

namespace lockstep {
namespace {

constexpr std::string_view directory_index_format = "lockstep outline 1\n";

void compare_folder(const Folder& tree, const IndexedFolder& folder, DirectoryChanges& changes) {
    const std::string lead = std::string(folder.path) + (folder.path.empty() ? "" : "/");
    const auto present = try_names_in(tree.path().string() + '/' + lead);
    if (!present) {
        // A folder that is simply gone is missed in its parent.
        if (errno == ENOTDIR) {
            changes.missing.emplace_back(folder.path);
        }
        return;
    }
    std::vector<std::string_view> expected = split(folder.names, '/');
    std::erase(expected, "");
    std::sort(expected.begin(), expected.end());
    for (const std::string_view name : expected) {
        if (!std::binary_search(present->begin(), present->end(), name)) {
            changes.missing.push_back(lead + std::string(name));
        }
    }
    for (const std::string& name : *present) {
        if (!std::binary_search(expected.begin(), expected.end(), name) &&
            counts_as_extra(lead + name)) {
            changes.extra.push_back(lead + name);
        }
    }
}

/// Looks the folders up from their common parent, which shortens each `stat`.
void compare_folders(const Folder& tree, std::span<const IndexedFolder> sorted,
                     DirectoryChanges& changes) {
    const std::string_view first = sorted.front().path;
    const auto shared = std::ranges::mismatch(first, sorted.back().path).in1 - first.begin();
    const std::string parent(first.substr(0, first.substr(0, shared).rfind('/') + 1));
    const Descriptor start(
        openat(tree.descriptor(), (parent + '.').c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    std::string rest;
    for (const IndexedFolder& folder : sorted) {
        struct stat status{};
        if (folder.path.empty() || !folder.path.starts_with(parent) ||
            fstatat(start.get(), rest.assign(folder.path, parent.size()).append("/").c_str(),
                    &status, 0) != 0 ||
            status.st_mtim.tv_sec != fixed_time) {
            compare_folder(tree, folder, changes);
        }
    }
}

} // namespace

std::string encode_directory_index(const Inventory& inventory,
                                   const std::vector<std::string>& folders) {
    std::map<std::string_view, std::string> names{{"", std::string(inventory_name) + '/'}};
    auto last = names.begin();
    const auto add = [&](std::string_view path) {
        if (last->first != folder_of(path)) {
            last = names.try_emplace(folder_of(path)).first;
        }
        last->second.append(name_of(path)).push_back('/');
    };
    for (const std::string& folder : folders) {
        add(folder);
    }
    for (const InventoryEntry& entry : inventory) {
        if (entry.kind != FoundEntry::Kind::folder) {
            add(entry.path);
        }
    }
    Encoder out(directory_index_format);
    out.number(names.size());
    for (const auto& [folder, held] : names) {
        out.fields(folder, held);
    }
    return std::move(out).finish();
}

std::vector<IndexedFolder> decode_directory_index(std::string_view bytes) {
    Decoder in(bytes, directory_index_format);
    std::vector<IndexedFolder> folders;
    for (IndexedFolder& folder : in.list(folders)) {
        in.fields(folder.path, folder.names);
    }
    return folders;
}

bool has_sound_directory_index(const fs::path& tree) try {
    return !decode_directory_index(read_file(tree / directory_index_name)).empty();
} catch (const Error&) {
    return false;
}

DirectoryChanges compare_with_directory_index(const fs::path& tree, LostBytecode bytecode) {
    std::string bytes;
    std::vector<IndexedFolder> folders;
    std::optional<Folder> root;
    try {
        root.emplace(tree);
        bytes = read_file(tree / directory_index_name);
        folders = decode_directory_index(bytes);
    } catch (const Error&) {
        return {.missing = {directory_index_name}};
    }
    const auto is_left_out = [bytecode](std::string_view path) {
        return bytecode == LostBytecode::is_ignored && path.find("__pycache__") != path.npos;
    };
    std::erase_if(folders, [&](const IndexedFolder& folder) { return is_left_out(folder.path); });
    constexpr std::size_t folders_per_run = 128;
    std::vector<DirectoryChanges> parts(folders.size() / folders_per_run + 1);
    parallel_runs(folders.size(), folders_per_run, [&](std::size_t begin, std::size_t end) {
        compare_folders(*root, std::span(folders).subspan(begin, end - begin),
                        parts[begin / folders_per_run]);
    });
    DirectoryChanges changes;
    for (DirectoryChanges& part : parts) {
        std::ranges::move(part.missing, std::back_inserter(changes.missing));
        std::ranges::move(part.extra, std::back_inserter(changes.extra));
    }
    std::erase_if(changes.missing, is_left_out);
    std::ranges::sort(changes.missing);
    std::ranges::sort(changes.extra);
    return changes;
}

} // namespace lockstep
