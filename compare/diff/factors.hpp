#pragma once

#include "compare/diff/snapshot.hpp"

namespace lockstep::diff {

/// What can make two sets of packages differ. The names are those of `diff --json`.
enum class Factor {
    request,
    python,
    platform,
    glibc,
    cuda,
    gpu,
    source,
    date,
    yanked,
    dependency,
    kept,
    aligned,
    unknown
};

std::string_view to_string(Factor factor);

struct Cause {
    Factor factor = Factor::unknown;
    std::string detail; ///< the evidence; for `unknown`, what would decide it
    auto operator<=>(const Cause&) const = default;
};

/// Whether one of these causes or obstacles has the factor.
template <typename List>
bool has_factor(const List& list, Factor factor) {
    return std::ranges::any_of(list, [factor](const auto& one) { return one.factor == factor; });
}

/// Gives `spec` the settings of `other` that make up one factor. Settings that cannot stand alone
/// go along: glibc with the operating system, and the GPUs with having CUDA at all.
void adopt(TargetSpec& spec, const TargetSpec& other, Factor factor);

/// The factors whose recorded values differ, each with the difference in words.
std::vector<Cause> differing_factors(const Snapshot& old_side, const Snapshot& new_side);

} // namespace lockstep::diff
