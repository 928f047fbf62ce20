#pragma once

#include "fetch/http/byte_stream.hpp"

namespace lockstep::fetch {

/// Bytes that are in memory already, in pieces of at most `piece_size`.
class MemoryStream final : public ByteStream {
public:
    explicit MemoryStream(std::string_view bytes, std::size_t piece_size = std::string_view::npos)
        : rest_(bytes), piece_size_(piece_size) {}

    std::string_view read() override {
        const auto piece = rest_.substr(0, piece_size_);
        rest_.remove_prefix(piece.size());
        return piece;
    }

private:
    std::string_view rest_;
    std::size_t piece_size_;
};

} // namespace lockstep::fetch
