#pragma once

#include "compare/diff/comparison.hpp"

namespace lockstep::cli {

// The wording that every form of a comparison shares. Literals are in backticks.

/// "`cpu` to `gpu`: 18 changes, download +3.9 GB".
std::string headline(const diff::Comparison& comparison);
/// "+3.9 GB"; empty if it is unknown or nothing.
std::string signed_size(const std::optional<std::int64_t>& bytes);
/// "cuda", or "python and glibc".
std::string factor_names(const std::vector<diff::Cause>& causes);

/// One change, with only what differs between its sides.
struct ChangeRow {
    std::string sign; ///< `+`, `-` or `~`
    std::string name;
    std::string before;
    std::string after;
    std::string size;

    explicit ChangeRow(const diff::Change& change);
    /// "1.0 -> 2.0", or the one side that there is.
    std::string transition() const;
};

/// "3 more changes follow from this (+2.1 GB)".
std::string consequences_heading(const diff::Finding& finding);

} // namespace lockstep::cli
