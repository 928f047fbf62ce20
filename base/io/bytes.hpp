#pragma once

// Bytes in bulk move in one of three ways, always in pieces of bounded size: they are pushed into a
// ByteSink, pulled in order from a ByteStream, or pulled at any offset from a ByteSource.

#include "base/io/files.hpp"

#include <functional>
#include <limits>
#include <memory>

namespace lockstep {

/// Takes the next piece, which is valid only during the call.
using ByteSink = std::function<void(std::string_view)>;
/// Hands all of some bytes to a sink.
using ByteProducer = std::function<void(const ByteSink&)>;

inline constexpr std::size_t byte_piece_size = std::size_t{256} << 10;

class ByteStream {
public:
    virtual ~ByteStream() = default;
    /// The next piece, valid until the next call. Empty only at the end.
    virtual std::string_view read() = 0;
};

/// Hands the rest of a stream to `sink`.
void copy_bytes(ByteStream& stream, const ByteSink& sink);
std::string read_all(ByteStream& stream);

/// Bytes that are in memory already, in pieces of at most `piece_size`.
class MemoryStream final : public ByteStream {
public:
    explicit MemoryStream(std::string_view bytes, std::size_t piece_size = std::string_view::npos)
        : rest_(bytes), piece_size_(piece_size) {}
    std::string_view read() override;

private:
    std::string_view rest_;
    std::size_t piece_size_;
};

/// A file, a download that is still arriving, or a remote file through range requests.
class ByteSource {
public:
    virtual ~ByteSource() = default;
    virtual std::uint64_t size() const = 0;
    /// Fills the whole buffer or throws Error.
    virtual void read_at(std::uint64_t offset, char* buffer, std::size_t size) const = 0;
    /// Exactly `size` bytes, or throws Error.
    std::string read(std::uint64_t offset, std::size_t size) const;
};

class FileBytes final : public ByteSource {
public:
    explicit FileBytes(const fs::path& path) : file_(File::open_to_read(path)) {}

    const File& file() const { return file_; }
    std::uint64_t size() const override { return file_.size(); }
    void read_at(std::uint64_t offset, char* buffer, std::size_t size) const override;

private:
    File file_;
};

/// The `size` bytes of a source from `offset` on. Each is read from the source once.
class SourceStream final : public ByteStream {
public:
    SourceStream(const ByteSource& source, std::uint64_t offset, std::uint64_t size);

    /// The piece that `read` will give next.
    std::string_view peek();
    std::string_view read() override;

private:
    const ByteSource& source_;
    std::uint64_t offset_;
    std::uint64_t left_;
    std::unique_ptr<char[]> buffer_;
    std::string_view peeked_;
};

// These two give the `size` bytes from `offset` on, or as many as the file has.
std::string read_part(const File& file, std::uint64_t offset, std::size_t size);
void read_in_pieces(const File& file, const ByteSink& sink, std::uint64_t offset = 0,
                    std::uint64_t size = std::numeric_limits<std::uint64_t>::max());

} // namespace lockstep
