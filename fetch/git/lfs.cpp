#include "fetch/git/lfs.hpp"

#include "base/text.hpp"

namespace lockstep::fetch {

std::optional<FileIdentity> parse_lfs_pointer(std::string_view text) {
    if (text.size() > largest_lfs_pointer ||
        trim(take_field(text, '\n')) != "version https://git-lfs.github.com/spec/v1") {
        return std::nullopt;
    }
    std::string_view digits;
    std::optional<std::uint64_t> size;
    for (std::string_view line : split(text, '\n')) {
        const std::string_view key = take_field(line, ' ');
        if (key == "oid" && take_field(line, ':') == "sha256") {
            digits = trim(line);
        } else if (key == "size") {
            size = parse_unsigned(trim(line));
        }
    }
    if (digits.size() != 64 || !is_lower_hex(digits) || !size) {
        return std::nullopt;
    }
    return FileIdentity{Sha256::parse(digits), *size};
}

} // namespace lockstep::fetch
