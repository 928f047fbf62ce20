#pragma once

#include <string>
#include <string_view>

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

/// For `a/__pycache__/b.cpython-312.pyc`, gives `a/b.py`; empty for what is no cached bytecode.
std::string source_of_bytecode(std::string_view path);

} // namespace lockstep
