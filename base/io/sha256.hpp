#pragma once

#include "base/io/bytes.hpp"

#include <array>
#include <compare>

namespace lockstep {

/// A SHA-256 digest. The default is all zeros, which no file has.
class Sha256 {
public:
    using Bytes = std::array<std::uint8_t, 32>;

    Sha256() = default;
    explicit Sha256(const Bytes& bytes) : bytes_(bytes) {}

    /// Accepts either case. Throws Error unless given exactly 64 hex digits.
    static Sha256 parse(std::string_view text);
    static Sha256 of(std::string_view data);
    static Sha256 of_file(const std::filesystem::path& path);

    const Bytes& bytes() const { return bytes_; }
    std::string hex() const;
    auto operator<=>(const Sha256&) const = default;

private:
    Bytes bytes_{};
};

class Sha256Hasher {
public:
    Sha256Hasher();
    void update(std::string_view data);
    /// Gives the digest of all updates so far and starts afresh.
    Sha256 finish();

private:
    std::unique_ptr<void, void (*)(void*)> context_;
};

/// What tells one file's contents from all others.
struct FileIdentity {
    Sha256 sha256;
    std::uint64_t size = 0;
};

// Each hashes and counts bytes in one pass, on their way to `copy` if that is given.
FileIdentity identify(const ByteProducer& produce, const ByteSink& copy = {});
FileIdentity identify(ByteStream& stream, const ByteSink& copy = {});
/// Of the `size` bytes from `offset` on, or as many as the file has.
FileIdentity identify(const File& file, std::uint64_t offset, std::uint64_t size,
                      const ByteSink& copy = {});

} // namespace lockstep
