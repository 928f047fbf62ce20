#pragma once

#include "base/io/sha256.hpp"

#include <optional>

namespace lockstep::fetch {

/// Git LFS takes no larger file for a pointer.
inline constexpr std::size_t largest_lfs_pointer = 1023;

/// The hash and size of the file that `text` stands for, if it is a pointer of Git LFS.
std::optional<FileIdentity> parse_lfs_pointer(std::string_view text);

} // namespace lockstep::fetch
