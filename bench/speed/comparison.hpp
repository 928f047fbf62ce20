#pragma once

#include "bench/speed/findings.hpp"

namespace lockstep::speed {

/// One report or more, side by side.
struct Comparison {
    std::vector<NamedReport> reports;
    std::vector<std::vector<Finding>> findings; ///< for each report
    std::vector<std::string> workloads;         ///< that any of them has
    std::vector<std::string> cautions;          ///< sentences on what is not alike in them
};

/// Keeps the workloads that `only` selects, and the reports that have one of them. Throws Error for
/// a pattern that selects none.
Comparison compare(std::vector<NamedReport> reports, const std::vector<std::string>& only = {});

/// For people: the headings, then a row for each point. Leaves out columns that would say nothing.
std::vector<std::vector<std::string>> table_of(const Comparison& comparison);
/// A report's findings, joined: first the machine's, under an empty name, then each workload's.
std::vector<std::pair<std::string, std::string>>
paragraphs_of(const std::vector<Finding>& findings);

Json comparison_json(const Comparison& comparison);
std::string comparison_csv(const Comparison& comparison);
/// One page that needs no network. It is made in page.cpp.
std::string comparison_page(const Comparison& comparison);

} // namespace lockstep::speed
