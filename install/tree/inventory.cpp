#include "install/tree/inventory.hpp"

#include "base/error.hpp"
#include "base/io/binary.hpp"
#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

namespace lockstep {
namespace {

using FoundKind = FoundEntry::Kind;

constexpr std::string_view inventory_format = "lockstep inventory 1\n";
constexpr std::uint64_t executable_flag = 1;
constexpr std::uint64_t identity_flag = 2;

Sha256 identity_of(const FilePlan& plan, const PlannedFile& file, const Sha256& sha256) {
    if (file.source != nullptr) {
        return file.source->sha256;
    }
    if (file.package == PlannedFile::no_package) {
        return Sha256::of(file.path);
    }
    if (file.kind != PlannedFile::Kind::generated) {
        return sha256;
    }
    // What is generated for a package follows from that package, the path and the prefix.
    const LockedFile* archive = plan.owner(file)->file();
    return Sha256::of((archive != nullptr ? archive->hash() : Sha256()).hex() + file.path);
}

} // namespace

bool is_ignored(std::string_view path) {
    const auto is_own = [](std::string_view name) {
        return name == "__pycache__" || name == hook_package_name || name == hook_starter_name;
    };
    return path.starts_with(".lockstep-") || std::ranges::any_of(split(path, '/'), is_own);
}

bool counts_as_extra(std::string_view path) {
    // Conda's fontconfig fills this folder when any program first draws text.
    return !is_ignored(path) && !path.starts_with("var/cache/fontconfig/");
}

InventoryEntry inventory_entry(const FilePlan& plan, const PlannedFile& file, std::uint64_t size,
                               const Sha256& sha256) {
    const LockedPackage* owner = plan.owner(file);
    return {.path = file.path,
            .kind = file.kind == PlannedFile::Kind::symlink  ? FoundKind::symlink
                    : file.kind == PlannedFile::Kind::folder ? FoundKind::folder
                                                             : FoundKind::file,
            .executable = file.executable,
            .size = size,
            .sha256 = sha256,
            .identity = identity_of(plan, file, sha256),
            .package = owner != nullptr ? owner->name.str() : ""};
}

InventoryEntry examine(const Folder& tree, const FoundEntry& found) {
    InventoryEntry entry{.path = found.path, .kind = found.kind};
    if (found.kind == FoundKind::symlink) {
        std::array<char, PATH_MAX> target{};
        const ssize_t size =
            readlinkat(tree.descriptor(), found.path.c_str(), target.data(), target.size());
        if (size < 0) {
            tree.fail("read", found.path);
        }
        entry.size = static_cast<std::uint64_t>(size);
        entry.sha256 = Sha256::of({target.data(), entry.size});
    } else if (found.kind == FoundKind::file) {
        struct stat status{};
        if (fstatat(tree.descriptor(), found.path.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
            tree.fail("read", found.path);
        }
        entry.executable = (status.st_mode & S_IXUSR) != 0;
        const FileIdentity contents = tree.identify(found.path);
        entry.size = contents.size;
        entry.sha256 = contents.sha256;
    }
    entry.identity = entry.sha256;
    return entry;
}

bool same_state(const InventoryEntry& a, const InventoryEntry& b) {
    return a.kind == b.kind && a.executable == b.executable && a.sha256 == b.sha256;
}

std::string encode_inventory(const Inventory& inventory) {
    Encoder out(inventory_format);
    for (const InventoryEntry& entry : out.list(inventory)) {
        const bool has_identity = entry.identity != entry.sha256;
        const std::uint64_t flags =
            (entry.executable ? executable_flag : 0) | (has_identity ? identity_flag : 0);
        out.fields(entry.path, entry.package, entry.kind, flags, entry.size, entry.sha256);
        if (has_identity) {
            out.digest(entry.identity);
        }
    }
    return std::move(out).finish();
}

Inventory decode_inventory(std::string_view bytes) {
    Decoder in(bytes, inventory_format);
    Inventory inventory;
    for (InventoryEntry& entry : in.list(inventory)) {
        std::uint64_t flags = 0;
        in.fields(entry.path, entry.package, entry.kind, flags, entry.size, entry.sha256);
        entry.executable = (flags & executable_flag) != 0;
        entry.identity = (flags & identity_flag) != 0 ? in.digest() : entry.sha256;
    }
    return inventory;
}

Inventory load_inventory(const fs::path& tree) {
    try {
        return decode_inventory(read_file(tree / inventory_name));
    } catch (const Error& error) {
        throw error.within(fmt::format("cannot read the inventory of `{}`", tree.string()))
            .with_hint("run `lockstep verify --repair` to install the environment afresh");
    }
}

} // namespace lockstep
