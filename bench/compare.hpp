#pragma once

#include "bench/report.hpp"

namespace lockstep::bench {

/// From best to worst.
enum class Verdict { identical, close, different };
std::string_view to_string(Verdict verdict);

/// A recorded fact that differs between two runs and can change a result.
struct NumericCause {
    /// One of those that factor_title knows, or `unknown`.
    std::string factor;
    std::string detail;
    bool operator==(const NumericCause&) const = default;
};

/// Between the values that two reports both hold.
struct Distance {
    std::uint64_t ulp = 0;
    double relative = 0; ///< the largest difference over the largest value
    std::uint64_t compared = 0;
    std::uint64_t size = 0; ///< of the whole output
};

/// One report's result for one workload, against that workload's baseline.
struct WorkloadFinding {
    Verdict verdict = Verdict::identical;
    std::string reason; ///< why it is different, worded to follow the workload's name
    std::optional<Distance> distance;
    std::optional<std::size_t> first_step; ///< of training, from 1, whose bits differ
    std::vector<NumericCause> causes;
    bool is_left_out = false; ///< the report cannot have this workload, and so has no verdict
};

struct WorkloadComparison {
    std::string name;
    Verdict verdict = Verdict::identical;  ///< the worst finding
    std::optional<std::size_t> baseline;   ///< nothing if no report has a sound result
    std::vector<WorkloadFinding> findings; ///< one for each report
};

struct ModeComparison {
    Verdict verdict = Verdict::identical;
    /// The first of the reports that agree with most others, so that the odd one is the one named.
    /// Another stands in for each workload of which it has no sound result.
    std::size_t baseline = 0;
    std::vector<WorkloadComparison> workloads;

    std::size_t count(Verdict wanted) const;
    /// The worst finding of one report.
    Verdict verdict_of(std::size_t report) const;
    /// The causes of all its findings, each once.
    std::vector<NumericCause> causes_of(std::size_t report) const;
};

struct NamedReport {
    std::string name;
    Report report;
};

/// Throws Error if two are one file, or one is a copy of another. Each name is the path of a file.
void reject_repeated_reports(const std::vector<NamedReport>& reports);

/// For each file its label, else its stem, else its path: the first that tells it from the others.
std::vector<std::string> distinct_names(const std::vector<std::string>& labels,
                                        const std::vector<std::string>& files);
/// Gives each report its label, else its host, else its file's name: the first that tells them
/// apart. On entry, each name is the path of the report's file.
void name_reports(std::vector<NamedReport>& reports);

struct ReportComparison {
    std::vector<NamedReport> reports;
    std::map<Mode, ModeComparison> modes; ///< those that any report has
    /// What makes reports incomparable. Any of these makes every mode `different`.
    std::vector<std::string> mismatches;
    /// Sentences on the workloads that a report cannot have.
    std::vector<std::string> left_out;

    /// Whether no mode is `different` and, if that is asked, strict mode was run and is
    /// `identical`.
    bool passes(bool require_identical) const;
};

/// Compares two or more reports on the workloads that `only` selects and two of them can have.
/// Throws Error for a pattern that selects none.
ReportComparison compare_reports(std::vector<NamedReport> reports,
                                 const std::vector<std::string>& only = {});

} // namespace lockstep::bench
