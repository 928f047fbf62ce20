#pragma once

#include "base/archive/zip.hpp"
#include "base/error.hpp"
#include "base/io/files.hpp"
#include "base/reporter.hpp"
#include "deploy/pack/index.hpp"
#include "lockfiles/lock/lock.hpp"

namespace lockstep::deploy {

/// Hands part of a file to `sink` in pieces of bounded size, and gives the hash of what it read.
Sha256 read_and_hash(const File& file, std::uint64_t offset, std::uint64_t size,
                     const ByteSink& sink);

/// An open pack. May be read from many threads.
class Pack final : public ByteSource {
public:
    /// Reads the index. Throws Error if the file is no pack, or has not the size that it should.
    explicit Pack(const fs::path& path);

    const fs::path& path() const { return file_.path(); }
    const std::vector<PackMember>& members() const { return layout_.members; }
    /// Null if there is no such member.
    const PackMember* find(std::string_view name) const;
    /// The member that holds the package file with this hash, or null.
    const PackMember* find_file(const Sha256& sha256) const;

    /// Checks every byte, on all cores, and that the pack holds all that its lock needs. Throws
    /// Error for any damage.
    Lock verified_lock(Reporter& reporter) const;
    /// Throws Error after the last piece unless the contents have their hash.
    void read(const PackMember& member, const ByteSink& sink) const;

    std::uint64_t size() const override { return layout_.size; }
    void read_at(std::uint64_t offset, char* buffer, std::size_t size) const override;

private:
    std::string bytes_at(std::uint64_t offset, std::size_t size) const;
    PackLayout read_layout() const;
    void require_complete(const Lock& lock) const;
    Error damage(const std::string& cause) const;

    File file_;
    PackLayout layout_;
};

} // namespace lockstep::deploy
