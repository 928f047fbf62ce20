#pragma once

#include <string>
#include <string_view>
#include <vector>

// The syntax of pip's requirements files.

namespace lockstep::interop {

/// A line with its continuations, without comments, and never empty.
struct RequirementLine {
    unsigned number = 0; ///< where it starts
    std::string text;
};

/// Leaves out the colours, prompts and notices of a terminal that the text was copied from.
std::vector<RequirementLine> requirement_lines(std::string_view text);

struct PipOption {
    std::string name;    ///< the long one in full, such as `--index-url`
    std::string value;   ///< without quotes
    std::string surplus; ///< words after the value, which pip passes over

    std::string str() const { return value.empty() ? name : name + " " + value; }
};

struct PipLine {
    std::string requirement; ///< what stands before the first option
    std::vector<PipOption> options;

    /// Throws Error for an unknown option, or one without its value.
    static PipLine parse(std::string_view text);
};

} // namespace lockstep::interop
