#pragma once

#include "base/html.hpp"
#include "cli/invocation.hpp"
#include "compare/diff/comparison.hpp"

namespace lockstep::cli {

/// Long runs of added or removed packages shrink to their names unless `in_full`.
void print_comparison(Console& console, const diff::Comparison& comparison, bool in_full);
/// A line for each of the first changes, on stderr.
void print_short_comparison(Console& console, const diff::Comparison& comparison);

/// `{changes, comparisons}`: every change, and a summary of each pair of sides.
Json comparisons_json(const std::vector<diff::Comparison>& comparisons);
std::string comparison_markdown(const diff::Comparison& comparison);
Html comparison_html(const diff::Comparison& comparison);

/// Keeps what is between backticks as code, and lets nothing else act as Markdown or HTML.
std::string markdown_prose(std::string_view text);
/// The first row is the heading.
std::string markdown_table(const std::vector<std::vector<std::string>>& rows);

/// `--format` and `--out`.
std::vector<Option> format_options();
/// `text`, `json`, `markdown` or `html`: by `--json`, `--format` or the ending of `--out`.
std::string chosen_format(const Invocation& invocation);
/// To the file of `--out`, else to stdout.
void deliver(Invocation& invocation, const std::string& rendered);

} // namespace lockstep::cli
