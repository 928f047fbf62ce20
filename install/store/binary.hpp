#pragma once

#include "base/io/sha256.hpp"

#include <cstdint>
#include <string>
#include <string_view>

namespace lockstep {

/// Writes the compact format of listings and inventories, which is the same on every machine.
class Encoder {
public:
    /// `format` names the kind of document and its version.
    explicit Encoder(std::string_view format) : bytes_(format) {}

    void number(std::uint64_t value);
    void text(std::string_view value);
    void digest(const Sha256& value);
    /// Appends a checksum and gives the document.
    std::string finish() &&;

private:
    std::string bytes_;
};

/// Reads what Encoder wrote. Throws Error for another format and for any damage.
class Decoder {
public:
    Decoder(std::string_view bytes, std::string_view format);

    std::uint64_t number();
    /// A number of items that follow, which is checked against the bytes that are left.
    std::size_t count();
    std::string_view text();
    Sha256 digest();

private:
    std::string_view take(std::size_t size);

    std::string_view rest_;
};

} // namespace lockstep
