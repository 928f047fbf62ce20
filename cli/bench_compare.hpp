#pragma once

#include "bench/compare.hpp"
#include "cli/invocation.hpp"

namespace lockstep::cli {

Command bench_compare_command();

/// `--only`, whose values may also be lists with commas.
Option only_option();
std::vector<std::string> only_patterns(const Invocation& invocation);

/// `--require`, `--html` and `--csv`: those that show_comparison reads.
std::vector<Option> comparison_options();
/// Prints a comparison, writes the files that were asked for, and gives the exit status. Under
/// `--json`, the members of `more` join the comparison's.
int show_comparison(Invocation& invocation, const bench::Comparison& comparison,
                    const Json::Object& more = {});
/// `--html a.json b.json c.json` must not cost the user a report.
void refuse_to_replace_a_report(const Invocation& invocation);

} // namespace lockstep::cli
