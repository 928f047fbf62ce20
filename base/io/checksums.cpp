#include "base/io/checksums.hpp"

#include "base/io/bytes.hpp"

#include <array>
#include <fmt/format.h>
#include <libdeflate.h>

// Unlike the EVP interface, these functions also work on a host in FIPS mode.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/md5.h>

namespace lockstep {

std::uint32_t update_crc32(std::uint32_t crc, std::string_view data) {
    return data.empty() ? crc : libdeflate_crc32(crc, data.data(), data.size());
}

std::string md5_of_file(const fs::path& path) {
    const File file = File::open_to_read(path);
    MD5_CTX context;
    MD5_Init(&context);
    read_in_pieces(
        file, [&](std::string_view piece) { MD5_Update(&context, piece.data(), piece.size()); });
    std::array<unsigned char, MD5_DIGEST_LENGTH> digest{};
    MD5_Final(digest.data(), &context);
    std::string hex;
    for (const unsigned byte : digest) {
        hex += fmt::format("{:02x}", byte);
    }
    return hex;
}

} // namespace lockstep
