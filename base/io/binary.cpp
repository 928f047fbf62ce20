#include "base/io/binary.hpp"

#include "base/error.hpp"
#include "base/io/checksums.hpp"

namespace lockstep {
namespace {

constexpr std::size_t checksum_size = 4;

std::string checksum(std::string_view bytes) {
    std::string text;
    for (std::uint32_t crc = update_crc32(0, bytes); text.size() < checksum_size; crc >>= 8) {
        text += static_cast<char>(crc & 0xff);
    }
    return text;
}

Error damaged_document() {
    return Error(ErrorCode::invalid_input, "it is damaged or was written in another format");
}

} // namespace

void Encoder::number(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7) {
        bytes_ += static_cast<char>((value & 0x7f) | 0x80);
    }
    bytes_ += static_cast<char>(value);
}

void Encoder::text(std::string_view value) {
    number(value.size());
    bytes_ += value;
}

std::string Encoder::finish() && {
    bytes_ += checksum(bytes_);
    return std::move(bytes_);
}

Decoder::Decoder(std::string_view bytes, std::string_view format) {
    if (bytes.size() < format.size() + checksum_size || !bytes.starts_with(format)) {
        throw damaged_document();
    }
    const std::string_view body = bytes.substr(0, bytes.size() - checksum_size);
    if (!bytes.ends_with(checksum(body))) {
        throw damaged_document();
    }
    rest_ = body.substr(format.size());
}

std::string_view Decoder::raw(std::size_t size) {
    if (size > rest_.size()) {
        throw damaged_document();
    }
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
}

std::uint64_t Decoder::number() {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        const auto byte = static_cast<unsigned char>(raw(1)[0]);
        value |= std::uint64_t{byte & 0x7fU} << shift;
        if (byte < 0x80) {
            return value;
        }
    }
    throw damaged_document();
}

std::size_t Decoder::count() {
    const std::uint64_t value = number();
    if (value > rest_.size()) {
        throw damaged_document();
    }
    return value;
}

} // namespace lockstep
