#include "install/node/copy_state.hpp"

#include "base/error.hpp"
#include "base/os/workers.hpp"
#include "base/text.hpp"
#include "install/environment/uses.hpp"
#include "install/tree/inventory.hpp"

#include <atomic>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

namespace lockstep {
namespace {

std::uint64_t nanoseconds_of(const timespec& time) {
    return static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000 +
           static_cast<std::uint64_t>(time.tv_nsec);
}

} // namespace

std::optional<CopyNote> CopyNote::read(const fs::path& copy) {
    const std::string text = read_file_if_present(copy / copy_note_name).value_or("");
    const auto parts = split(text, '\0');
    const auto made = parts.size() == 6 ? parse_unsigned(parts[4]) : std::nullopt;
    if (!made) {
        return std::nullopt;
    }
    return CopyNote{std::string(parts[0]), std::string(parts[1]), std::string(parts[2]),
                    std::string(parts[3]), *made};
}

void CopyNote::write(const fs::path& copy) const {
    // The time comes from the clock that gives files theirs.
    File file(copy / copy_note_name, O_WRONLY | O_CREAT);
    struct stat status{};
    ::fstat(file.descriptor(), &status);
    const std::string now = std::to_string(nanoseconds_of(status.st_ctim));
    file.write(join({origin, ends, program, job, now, ""}, {"\0", 1}));
    file.close();
}

std::time_t seconds_unused(const fs::path& copy) {
    struct stat status{};
    ::stat((copy / copy_note_name).c_str(), &status);
    return std::time(nullptr) - status.st_mtime;
}

bool is_copy_held(const fs::path& copy) {
    const Descriptor use(::open((copy / copy_note_name).c_str(), O_RDWR | O_CLOEXEC));
    return use && ::flock(use.get(), LOCK_EX | LOCK_NB) != 0;
}

bool has_unlocked_programs(const fs::path& copy) {
    const std::string leaving = read_file_if_present(copy / "leaving").value_or("");
    return has_local_programs(copy, copy / copy_note_name, split_words(leaving));
}

/// Every write renews a file's status time.
bool is_damaged_copy(const fs::path& copy, const CopyNote& note) try {
    const fs::path tree = copy / copy_link_name;
    const Inventory inventory = load_inventory(tree);
    const Folder root(tree);
    std::atomic<bool> damaged = false;
    parallel_runs(inventory.size(), 1024, [&](std::size_t begin, std::size_t end) {
        FolderCursor cursor(root);
        for (std::size_t i = begin; i < end && !damaged; ++i) {
            const InventoryEntry& entry = inventory[i];
            const PathAt place = cursor.at(entry.path);
            struct stat status{};
            if (::fstatat(place.folder, place.name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
                (entry.kind != FoundEntry::Kind::folder &&
                 (static_cast<std::uint64_t>(status.st_size) != entry.size ||
                  nanoseconds_of(status.st_ctim) > note.made) &&
                 !same_state(entry, examine(root, {entry.path, entry.kind})))) {
                damaged = true;
            }
        }
    });
    return damaged;
} catch (const Error&) {
    return true;
}

} // namespace lockstep
