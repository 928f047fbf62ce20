#pragma once

#include "base/json.hpp"
#include "bench/compare.hpp"

namespace lockstep::bench {

// A comparison in each of its forms, and the words that they share. The HTML is in page.cpp.

Json comparison_json(const ReportComparison& comparison);
/// A row for each mode, workload and report.
std::string comparison_csv(const ReportComparison& comparison);
/// One page that needs no network.
std::string comparison_page(const ReportComparison& comparison);

/// "17 identical and 7 close".
std::string tally(const ModeComparison& mode);
/// "3 ULP, relative 2.4e-07, from step 2". Empty for an identical finding.
std::string measures(const WorkloadFinding& finding);
/// A sentence for each way in which a report is `different`, with the workloads that it holds for.
std::vector<std::string> faults_of(const ModeComparison& mode, std::size_t report);
/// What to do about a comparison, or "".
std::string advice(const ReportComparison& comparison);
/// Quotes as RFC 4180 says, and keeps a spreadsheet from taking text for a formula.
std::string csv_text(std::string_view text);
/// "412 µs", "1.25 s".
std::string format_seconds(double seconds);

} // namespace lockstep::bench
