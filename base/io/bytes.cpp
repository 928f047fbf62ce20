#include "base/io/bytes.hpp"

#include "base/error.hpp"
#include "base/interrupt.hpp"

#include <algorithm>
#include <utility>

namespace lockstep {

void copy_bytes(ByteStream& stream, const ByteSink& sink) {
    for (auto piece = stream.read(); !piece.empty(); piece = stream.read()) {
        sink(piece);
    }
}

std::string read_all(ByteStream& stream) {
    std::string bytes;
    copy_bytes(stream, [&bytes](std::string_view piece) { bytes += piece; });
    return bytes;
}

std::string_view MemoryStream::read() {
    const std::string_view piece = rest_.substr(0, piece_size_);
    rest_.remove_prefix(piece.size());
    return piece;
}

std::string ByteSource::read(std::uint64_t offset, std::size_t size) const {
    std::string bytes(size, '\0');
    if (size > 0) {
        read_at(offset, bytes.data(), size);
    }
    return bytes;
}

void FileBytes::read_at(std::uint64_t offset, char* buffer, std::size_t size) const {
    if (file_.read_at(offset, buffer, size) != size) {
        throw Error(ErrorCode::invalid_source, "`" + file_.path().string() + "` is cut short");
    }
}

SourceStream::SourceStream(const ByteSource& source, std::uint64_t offset, std::uint64_t size)
    : source_(source), offset_(offset), left_(size),
      buffer_(
          std::make_unique_for_overwrite<char[]>(std::min<std::uint64_t>(size, byte_piece_size))) {}

std::string_view SourceStream::peek() {
    if (peeked_.empty() && left_ > 0) {
        const std::size_t size = std::min<std::uint64_t>(left_, byte_piece_size);
        source_.read_at(offset_, buffer_.get(), size);
        offset_ += size;
        left_ -= size;
        peeked_ = {buffer_.get(), size};
    }
    return peeked_;
}

std::string_view SourceStream::read() {
    peek();
    return std::exchange(peeked_, {});
}

std::string read_part(const File& file, std::uint64_t offset, std::size_t size) {
    std::string bytes(size, '\0');
    bytes.resize(file.read_at(offset, bytes.data(), size));
    return bytes;
}

void read_in_pieces(const File& file, const ByteSink& sink, std::uint64_t offset,
                    std::uint64_t size) {
    const std::size_t room = std::min<std::uint64_t>(size, byte_piece_size);
    const auto buffer = std::make_unique_for_overwrite<char[]>(room);
    while (const std::size_t count =
               file.read_at(offset, buffer.get(), std::min<std::uint64_t>(size, room))) {
        check_interrupt();
        sink({buffer.get(), count});
        offset += count;
        size -= count;
    }
}

} // namespace lockstep
