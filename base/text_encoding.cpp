#include "base/text_encoding.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

#include <locale>
#include <simdjson.h>

namespace lockstep {
namespace {

/// Converts with the C++ library. The C library's iconv would need its gconv modules, which
/// containers often lack. Where the UTF-16 is broken, the text ends with the invalid byte 0xFF.
std::string from_utf16(std::string_view bytes) {
    const std::size_t high = bytes.starts_with('\xFE') ? 0 : 1;
    const auto byte = [bytes](std::size_t at) { return static_cast<unsigned char>(bytes[at]); };
    std::u16string units(bytes.size() / 2, 0);
    for (std::size_t i = 0; i < units.size(); ++i) {
        units[i] = static_cast<char16_t>(byte(2 * i + high) << 8 | byte(2 * i + 1 - high));
    }
    std::u8string text(3 * units.size(), 0);
    std::mbstate_t state{};
    const char16_t* read = nullptr;
    char8_t* written = nullptr;
    std::use_facet<std::codecvt<char16_t, char8_t, std::mbstate_t>>(std::locale::classic())
        .out(state, units.data(), units.data() + units.size(), read, text.data(),
             text.data() + text.size(), written);
    const bool is_whole = 2 * static_cast<std::size_t>(read - units.data()) == bytes.size();
    return std::string(text.data(), written).append(is_whole ? 0 : 1, '\xFF');
}

bool is_utf8_text(std::string_view text) {
    return simdjson::validate_utf8(text) && text.find('\0') == std::string_view::npos;
}

} // namespace

std::string decode_unchecked(std::string_view bytes) {
    const bool is_utf16 = bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
    std::string text = is_utf16 ? from_utf16(bytes) : std::string(bytes);
    while (text.starts_with("\xEF\xBB\xBF")) {
        text.erase(0, 3);
    }
    if (text.find('\r') == std::string::npos) {
        return text;
    }
    return replace_all(replace_all(text, "\r\n", "\n"), "\r", "\n");
}

std::string decode_text(std::string_view bytes, std::string_view file) {
    std::string text = decode_unchecked(bytes);
    if (is_utf8_text(text)) {
        return text;
    }
    unsigned line = 1;
    for (std::string_view rest = text; is_utf8_text(take_field(rest, '\n'));) {
        ++line;
    }
    throw Error(ErrorCode::invalid_input, "this is not valid UTF-8 text", {},
                "save the file as UTF-8")
        .at({std::string(file), line});
}

} // namespace lockstep
