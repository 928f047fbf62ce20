#pragma once

#include "cli/render/document.hpp"
#include "compare/diff/comparison.hpp"

namespace lockstep::cli {

/// "+3.9 GB"; empty if it is unknown or nothing.
std::string signed_size(const std::optional<std::int64_t>& bytes);

/// Long runs of added or removed packages shrink to their names unless `in_full`.
void print_comparison(Console& console, const diff::Comparison& comparison, bool in_full);
/// A line for each of the first changes, on stderr.
void print_short_comparison(Console& console, const diff::Comparison& comparison);

Json causes_json(const std::vector<diff::Cause>& causes);
/// `{changes, comparisons}`: every change, and a summary of each pair of sides.
Json comparisons_json(const std::vector<diff::Comparison>& comparisons);
std::string comparison_markdown(const diff::Comparison& comparison);
Html comparison_html(const diff::Comparison& comparison);

} // namespace lockstep::cli
