#pragma once

// Reading a cache that belongs to someone else. Its owner may change or prune it at any moment, so
// bytes are judged as they are read, and nothing here opens a file to write.

#include "cache/cache.hpp"

namespace lockstep {

/// Something in a shared cache is damaged, incomplete or closed to this user. It is never the
/// failure of a command: the caller looks elsewhere.
class UnusableCopy : public Error {
public:
    explicit UnusableCopy(const std::string& problem) : Error(ErrorCode::io, problem) {}

    /// The note for the user, about the package file of this name.
    std::string passed_over(const Cache& shared, const std::string& file) const;
};

/// Why nothing can be taken from a shared cache, such as one that is not mounted; else "".
std::string shared_cache_problem(const Cache& shared);

/// The size of a regular file that this user may read.
std::optional<std::uint64_t> readable_size(const fs::path& path);
/// Hands `sink` a regular file of exactly `size` bytes, or throws UnusableCopy, in which `shown`
/// stands for the file. What `sink` throws passes through.
void read_shared_file(const fs::path& path, std::uint64_t size, const std::string& shown,
                      const ByteSink& sink);

// In these two, `archive` is as a lock has it, where a size of 0 is unknown.
/// Goes by the size alone.
bool has_shared_archive(const Cache& shared, const FileIdentity& archive);
/// Throws UnusableCopy unless the bytes that `sink` got have the archive's hash.
void read_shared_archive(const Cache& shared, const FileIdentity& archive, const ByteSink& sink);

} // namespace lockstep
