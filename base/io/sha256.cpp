#include "base/io/sha256.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

#include <fmt/format.h>

// The EVP interface loads providers and configuration on first use, which takes longer than a
// whole `sync` that has nothing to do. These functions run the same assembly without it.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

namespace lockstep {

Sha256 Sha256::parse(std::string_view text) {
    const auto invalid = [text](const std::string& cause) {
        return Error(ErrorCode::invalid_input,
                     fmt::format("invalid SHA-256 digest `{}`", text.substr(0, 80)), {cause},
                     "compute the digest with `sha256sum`");
    };
    if (text.size() != 64) {
        throw invalid(fmt::format("expected 64 characters, found {}", text.size()));
    }
    Bytes bytes{};
    for (std::size_t i = 0; i < text.size(); ++i) {
        const int value = hex_digit_value(text[i]);
        if (value < 0) {
            throw invalid(fmt::format("character {} is not hexadecimal", i + 1));
        }
        bytes[i / 2] = static_cast<std::uint8_t>(bytes[i / 2] * 16 + value);
    }
    return Sha256(bytes);
}

Sha256 Sha256::of(std::string_view data) {
    Sha256Hasher hasher;
    hasher.update(data);
    return hasher.finish();
}

Sha256 Sha256::of_file(const std::filesystem::path& path) {
    return identify(File::open_to_read(path), 0, std::numeric_limits<std::uint64_t>::max()).sha256;
}

std::string Sha256::hex() const {
    constexpr std::string_view digits = "0123456789abcdef";
    std::string text;
    text.reserve(64);
    for (const std::uint8_t byte : bytes_) {
        text += digits[byte >> 4];
        text += digits[byte & 15];
    }
    return text;
}

Sha256Hasher::Sha256Hasher()
    : context_(new SHA256_CTX, [](void* context) { delete static_cast<SHA256_CTX*>(context); }) {
    SHA256_Init(static_cast<SHA256_CTX*>(context_.get()));
}

void Sha256Hasher::update(std::string_view data) {
    SHA256_Update(static_cast<SHA256_CTX*>(context_.get()), data.data(), data.size());
}

Sha256 Sha256Hasher::finish() {
    auto* context = static_cast<SHA256_CTX*>(context_.get());
    Sha256::Bytes bytes{};
    SHA256_Final(bytes.data(), context);
    SHA256_Init(context);
    return Sha256(bytes);
}

FileIdentity identify(const ByteProducer& produce, const ByteSink& copy) {
    Sha256Hasher hasher;
    std::uint64_t size = 0;
    produce([&](std::string_view piece) {
        hasher.update(piece);
        size += piece.size();
        if (copy) {
            copy(piece);
        }
    });
    return {hasher.finish(), size};
}

FileIdentity identify(ByteStream& stream, const ByteSink& copy) {
    return identify([&stream](const ByteSink& sink) { copy_bytes(stream, sink); }, copy);
}

FileIdentity identify(const File& file, std::uint64_t offset, std::uint64_t size,
                      const ByteSink& copy) {
    return identify([&](const ByteSink& sink) { read_in_pieces(file, sink, offset, size); }, copy);
}

} // namespace lockstep
