#pragma once

#include "base/error.hpp"
#include "base/io/bytes.hpp"

#include <span>

namespace lockstep {

enum class Compression {
    deflate, ///< raw (RFC 1951); whatever follows its end is ignored
    gzip,    ///< any number of members, with gzip's header or zlib's
    zstd,    ///< any number of frames
};

/// Words the failure for damaged data, from the library's reason. A null reason stands for data
/// that is cut short.
using DamageError = std::function<Error(const char* reason)>;

/// Decompresses a stream in bounded memory.
class Decompressor final : public ByteStream {
public:
    Decompressor(ByteStream& source, Compression compression, DamageError damage);
    ~Decompressor() override;

    std::string_view read() override;
    /// Like `read`, but into the caller's buffer. Gives the count.
    std::size_t read_into(std::span<char> output);

    class Codec;

private:
    ByteStream& source_;
    bool is_raw_deflate_;
    DamageError damage_;
    std::unique_ptr<Codec> codec_;
    std::unique_ptr<char[]> buffer_;
    std::string_view input_;
    bool at_frame_end_ = false;
    bool may_hold_more_ = false; ///< the codec filled its last buffer, and may need no more input
};

/// Decompresses raw deflate data by the quickest method for the two sizes that its archive states.
void inflate_into(const ByteSink& sink, ByteStream& source, std::uint64_t compressed_size,
                  std::uint64_t size, const DamageError& damage);

} // namespace lockstep
