#pragma once

#include <fmt/format.h>
#include <string_view>

namespace lockstep {

/// The base of a `fmt::formatter` that prints what a member function gives. fmt's own `format_as`
/// would do, but Debian 12 has fmt 9, where that works only for enumerations.
template <typename Value, auto Text>
struct MemberFormatter : fmt::formatter<std::string_view> {
    auto format(const Value& value, fmt::format_context& context) const {
        return fmt::formatter<std::string_view>::format((value.*Text)(), context);
    }
};

} // namespace lockstep
