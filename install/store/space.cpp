#include "install/store/space.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

#include <fmt/format.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <vector>

namespace lockstep {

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
