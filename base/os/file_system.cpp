#include "base/os/file_system.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"

#include <array>
#include <fcntl.h>
#include <fmt/format.h>
#include <map>
#include <sys/ioctl.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

namespace lockstep {
namespace {

std::string type_name(const struct statfs& status) {
    static const std::map<std::uint32_t, std::string> types{
        {0xef53, "ext4"},        {0x58465342, "xfs"},      {0x9123683e, "btrfs"},
        {0x2fc12fc1, "zfs"},     {0xf2f52010, "f2fs"},     {0x01021994, "tmpfs"},
        {0x794c7630, "overlay"}, {0x73717368, "squashfs"}, {0x65735546, "fuse"},
        {0x6969, "nfs"},         {0x0bd00bd0, "lustre"},   {0x47504653, "gpfs"},
        {0x19830326, "beegfs"},  {0x00c36400, "ceph"},     {0xaad7aaea, "panfs"},
        {0x18031977, "wekafs"},  {0xff534d42, "cifs"},     {0xfe534d42, "smb2"},
        {0x5346414f, "afs"},     {0x01021997, "9p"},       {0x858458f6, "ramfs"}};
    const auto magic = static_cast<std::uint32_t>(status.f_type);
    const auto found = types.find(magic);
    return found == types.end() ? fmt::format("{:#x}", magic) : found->second;
}

} // namespace

std::string file_system_type(const fs::path& path) {
    struct statfs status{};
    for (fs::path existing = path; ::statfs(existing.c_str(), &status) != 0;
         existing = existing.parent_path()) {
        if (!existing.has_relative_path()) {
            return "";
        }
    }
    return type_name(status);
}

bool is_shared_file_system(const fs::path& path) {
    constexpr std::array<std::string_view, 12> shared{"nfs",  "lustre", "gpfs",   "beegfs",
                                                      "ceph", "panfs",  "wekafs", "cifs",
                                                      "smb2", "afs",    "9p",     "fuse"};
    return contains(shared, file_system_type(path));
}

bool is_in_memory(const fs::path& path) {
    const std::string type = file_system_type(path);
    // A node without a disk has an overlay on a tmpfs, which only its size gives away.
    struct statvfs status{};
    const auto memory = static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::getpagesize());
    return type == "tmpfs" || type == "ramfs" ||
           (type == "overlay" && ::statvfs(path.c_str(), &status) == 0 &&
            std::uint64_t{status.f_frsize} * status.f_blocks <= memory);
}

bool forbids_programs(const fs::path& path) {
    struct statvfs status{};
    return ::statvfs(path.c_str(), &status) == 0 && (status.f_flag & ST_NOEXEC) != 0;
}

bool may_lock_locally(const File& file) {
    struct statfs status{};
    const std::string type = ::fstatfs(file.descriptor(), &status) == 0 ? type_name(status) : "";
    return type == "nfs" || type == "lustre" || type == "beegfs" || type == "fuse";
}

bool try_reflink(const Descriptor& from, const Descriptor& to) {
    // FICLONE, which the kernel headers of old systems lack.
    return ioctl(to.get(), _IOW(0x94, 9, int), from.get()) == 0;
}

bool try_exchange(const fs::path& one, const fs::path& other) {
    constexpr unsigned rename_exchange = 2;
    return ::syscall(SYS_renameat2, AT_FDCWD, one.c_str(), AT_FDCWD, other.c_str(),
                     rename_exchange) == 0;
}

void flush_file_system(const fs::path& folder) {
    if (::syncfs(File::open_to_read(folder).descriptor()) != 0 && errno != ENOSYS &&
        errno != EINVAL) {
        throw system_failure(fmt::format("cannot write `{}` to the disk", folder.string()), errno);
    }
}

void require_space(const fs::path& folder, Space needed, const std::string& work,
                   const std::string& hint) {
    struct statvfs status{};
    if (statvfs(folder.c_str(), &status) != 0) {
        return;
    }
    const std::uint64_t free_bytes =
        std::uint64_t{status.f_frsize} * (geteuid() == 0 ? status.f_bfree : status.f_bavail);
    // A total of zero means that the file system does not count them.
    std::vector<std::string> causes;
    if (status.f_blocks != 0 && free_bytes < needed.bytes) {
        causes.push_back(fmt::format("{} needs at least {}, and {} is free", work,
                                     format_size(needed.bytes), format_size(free_bytes)));
    }
    if (status.f_files != 0 && status.f_favail < needed.inodes) {
        causes.push_back(fmt::format("{} needs at least {} inodes (files and folders), and {} are "
                                     "free",
                                     work, needed.inodes, status.f_favail));
    }
    if (!causes.empty()) {
        throw Error(ErrorCode::no_space, fmt::format("not enough space in `{}`", folder.string()),
                    causes, hint);
    }
}

} // namespace lockstep
