#include "base/text.hpp"

#include <fmt/format.h>

namespace lockstep {
namespace {

void append_utf8(std::string& text, char32_t code) {
    if (code < 0x80) {
        text += static_cast<char>(code);
        return;
    }
    const int trailing = code < 0x800 ? 1 : (code < 0x10000 ? 2 : 3);
    text += static_cast<char>((0xFF80U >> trailing) | (code >> (6 * trailing)));
    for (int i = trailing - 1; i >= 0; --i) {
        text += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3F));
    }
}

std::string from_utf16(std::string_view bytes, bool big_endian) {
    const auto unit = [&](std::size_t at) {
        const char32_t first = static_cast<unsigned char>(bytes[at]);
        const char32_t second = static_cast<unsigned char>(bytes[at + 1]);
        return big_endian ? first << 8 | second : second << 8 | first;
    };
    std::string text;
    for (std::size_t at = 0; at + 1 < bytes.size(); at += 2) {
        char32_t code = unit(at);
        if ((code & 0xFC00) == 0xD800 && at + 3 < bytes.size() &&
            (unit(at + 2) & 0xFC00) == 0xDC00) {
            at += 2;
            code = 0x10000 + ((code & 0x3FF) << 10) + (unit(at) & 0x3FF);
        } else if ((code & 0xF800) == 0xD800) {
            code = 0xFFFD;
        }
        append_utf8(text, code);
    }
    return text;
}

/// The length of the printable character that `text` starts with, or 0.
std::size_t printable_length(std::string_view text) {
    const auto byte = [text](std::size_t at) { return static_cast<unsigned char>(text[at]); };
    if (byte(0) < 0x80) {
        return (byte(0) >= 0x20 && byte(0) != 0x7F) || text[0] == '\n' || text[0] == '\t' ? 1 : 0;
    }
    const std::size_t length = byte(0) < 0xE0 ? 2 : (byte(0) < 0xF0 ? 3 : 4);
    if (byte(0) < 0xC2 || byte(0) > 0xF4 || text.size() < length) {
        return 0;
    }
    char32_t code = byte(0) & (0x7FU >> length);
    for (std::size_t i = 1; i < length; ++i) {
        if ((byte(i) & 0xC0) != 0x80) {
            return 0;
        }
        code = code << 6 | (byte(i) & 0x3F);
    }
    const char32_t least = length == 2 ? 0xA0 : (length == 3 ? 0x800 : 0x10000);
    const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    const bool reorders = (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
    return code < least || code > 0x10FFFF || surrogate || reorders ? 0 : length;
}

} // namespace

std::string decode_text(std::string_view bytes) {
    std::string text;
    if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
        text = from_utf16(bytes, bytes[0] == '\xFE');
    } else if (bytes.size() >= 2 && (bytes[0] == '\0') != (bytes[1] == '\0')) {
        text = from_utf16(bytes, bytes[0] == '\0');
    } else {
        text = bytes;
    }
    while (text.starts_with("\xEF\xBB\xBF")) {
        text.erase(0, 3);
    }
    if (text.find('\r') == std::string::npos) {
        return text;
    }
    return replace_all(replace_all(text, "\r\n", "\n"), "\r", "\n");
}

std::string printable(std::string_view text) {
    std::string result;
    while (!text.empty()) {
        if (const std::size_t length = printable_length(text)) {
            result.append(text.substr(0, length));
            text.remove_prefix(length);
        } else {
            result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
            text.remove_prefix(1);
        }
    }
    return result;
}

} // namespace lockstep
