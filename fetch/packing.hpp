#pragma once

#include "base/error.hpp"

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

namespace lockstep::fetch {

// The cache's binary form: values as they lie in memory, and strings after their length.

template <typename Value>
    requires std::has_unique_object_representations_v<Value>
void pack_value(std::string& out, const Value& value) {
    out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

inline void pack_text(std::string& out, std::string_view text) {
    pack_value(out, static_cast<std::uint32_t>(text.size()));
    out.append(text);
}

/// The first of `count` sorted rows whose name is not before `name`; `count` if there is none.
template <typename NameAt>
std::size_t first_row_from(std::string_view name, std::size_t count, const NameAt& name_at) {
    std::size_t first = 0;
    for (std::size_t end = count; first < end;) {
        const std::size_t middle = first + (end - first) / 2;
        if (name_at(middle) < name) {
            first = middle + 1;
        } else {
            end = middle;
        }
    }
    return first;
}

class Unpacker {
public:
    explicit Unpacker(std::string_view bytes) : rest_(bytes) {}

    bool empty() const { return rest_.empty(); }
    std::string_view rest() const { return rest_; }

    template <typename Value>
    Value value() {
        Value result{};
        std::memcpy(static_cast<void*>(&result), take(sizeof result).data(), sizeof result);
        return result;
    }

    std::string_view text() { return take(value<std::uint32_t>()); }

private:
    [[noreturn]] static void fail() { throw Error(ErrorCode::io, "a cache entry ends too early"); }

    std::string_view take(std::size_t size) {
        if (size > rest_.size()) {
            fail();
        }
        const auto taken = rest_.substr(0, size);
        rest_.remove_prefix(size);
        return taken;
    }

    std::string_view rest_;
};

} // namespace lockstep::fetch
