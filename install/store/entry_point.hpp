#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

/// A command that calls a Python function.
struct EntryPoint {
    std::string name;     ///< a plain file name
    std::string module;   ///< dotted identifiers
    std::string function; ///< dotted identifiers

    /// Reads `name = module:function [extras]`. Throws Error for anything that could become
    /// another path or other code.
    static EntryPoint parse(std::string_view line);
    bool operator==(const EntryPoint&) const = default;
};

/// The console and GUI scripts of an `entry_points.txt`.
std::vector<EntryPoint> parse_entry_points(std::string_view text);

} // namespace lockstep
