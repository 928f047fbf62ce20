#pragma once

#include "base/error.hpp"
#include "base/reporter.hpp"
#include "deploy/pack/index.hpp"
#include "lockfiles/lock/lock.hpp"

namespace lockstep::deploy {

/// An open pack. May be read from many threads.
class Pack {
public:
    /// Reads the index. Throws Error if the file is no pack, or has not the size that it should.
    explicit Pack(const fs::path& path);

    const fs::path& path() const { return bytes_.file().path(); }
    const std::vector<PackMember>& members() const { return layout_.members; }
    /// The member that holds the package file with this hash, or null.
    const PackMember* find_file(const Sha256& sha256) const;

    /// Checks every byte, on all cores, and that the pack holds all that its lock needs. Throws
    /// Error for any damage.
    Lock verified_lock(Reporter& reporter) const;
    /// Throws Error after the last piece unless the contents have their hash.
    void read(const PackMember& member, const ByteSink& sink) const;
    /// A member's bytes, without checking their hash.
    std::string unchecked_contents(const PackMember& member) const {
        return bytes_.read(member.offset, member.size);
    }
    /// Reads a member that is itself a tar archive, without checking its hash.
    TarReader open_tar(const PackMember& member) const {
        return {bytes_, member.offset, member.size};
    }

private:
    PackLayout read_layout() const;
    void require_complete(const Lock& lock) const;
    Error damage(const std::string& cause) const;

    FileBytes bytes_;
    PackLayout layout_;
};

} // namespace lockstep::deploy
