#pragma once

#include "base/archive/tar_writer.hpp"
#include "base/io/sha256.hpp"

#include <vector>

namespace lockstep::deploy {

// A pack is a tar archive of its index, the index's hash, and the members that the index lists.
// The index decides every other byte, so that any damage shows and parts can be written at once.

inline constexpr std::string_view pack_index_name = "lockstep-pack.json";
inline constexpr std::string_view pack_lock_name = "lockstep.lock";

struct PackMember {
    std::string name;
    Sha256 sha256;
    std::uint64_t size = 0;
    bool executable = false;
    std::string folder;       ///< for the archive of a local folder, its `url` in the lock
    std::uint64_t offset = 0; ///< of its contents; set by lay_out_pack
};

/// Bytes of a pack that are no member's contents: headers, padding and the index.
struct PackFrame {
    std::uint64_t offset = 0;
    std::string bytes;
};

struct PackLayout {
    std::vector<PackMember> members;
    std::vector<PackFrame> frames; ///< with the members, they cover every byte once
    std::uint64_t size = 0;
};

/// The member that holds a package's file.
std::string pack_file_name(const Sha256& sha256);

std::string render_pack_index(const std::vector<PackMember>& members);
/// Where everything lies in the pack with this index. Throws Error with the code `unsupported` for
/// a newer version, and with another for an invalid index.
PackLayout lay_out_pack(std::string_view index);

/// The size of the index, from a pack's first block. Throws Error if it is no pack's.
std::uint64_t pack_index_size(std::string_view first_block);
/// What a pack with this index starts with: the index and its hash, in every version.
std::string pack_head(std::string_view index);

} // namespace lockstep::deploy
