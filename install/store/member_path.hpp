#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

/// An archive member's name as a relative path without `.` and empty parts; empty for the archive's
/// root. Throws Error for a name that is absolute, holds `..` or a control character, or is too
/// long or too deep.
std::string member_path(std::string_view name);

/// What comes before the last slash; empty without one.
inline std::string_view folder_of(std::string_view path) {
    const std::size_t slash = path.rfind('/');
    return path.substr(0, slash == std::string_view::npos ? 0 : slash);
}

/// What comes after the last slash.
inline std::string_view name_of(std::string_view path) {
    return path.substr(path.rfind('/') + 1);
}

/// What follows `folder` and a slash in `path`; nothing if it lies elsewhere.
inline std::optional<std::string_view> rest_below(std::string_view path, std::string_view folder) {
    const bool is_below = path.starts_with(folder) && path.substr(folder.size()).starts_with('/');
    return is_below ? std::optional(path.substr(folder.size() + 1)) : std::nullopt;
}

inline bool is_at_or_below(std::string_view path, std::string_view folder) {
    return path == folder || rest_below(path, folder);
}

/// The item with this path in a list that is sorted by path, or null.
template <typename Item>
const Item* find_path(const std::vector<Item>& sorted, std::string_view path) {
    const auto found = std::ranges::lower_bound(sorted, path, std::less<>(), &Item::path);
    return found != sorted.end() && found->path == path ? &*found : nullptr;
}

/// For `a/__pycache__/b.cpython-312.pyc`, gives `a/b.py`; empty for what is no cached bytecode.
std::string source_of_bytecode(std::string_view path);

} // namespace lockstep
