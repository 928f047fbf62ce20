#pragma once

#include "bench/benchmark.hpp"
#include "bench/compare.hpp"
#include "project/environment/sync.hpp"

namespace lockstep {

/// What the benchmark measures and how, as typed. Whatever is empty has its default.
struct Measuring {
    bool quick = false;
    std::vector<std::string> only; ///< each may be a list with commas
    std::string mode;
    std::optional<std::string> script;  ///< `submit` refuses an empty name
    std::vector<std::string> arguments; ///< the script's
    bool trace = false;
    std::string launcher;
    std::string device;
    std::string runner;
};

/// The patterns in `lists`, which are split at commas.
std::vector<std::string> only_patterns(const std::vector<std::string>& lists);
/// Throws Error for a trace or arguments without a script.
void check_script_is_named(const Measuring& measuring);
/// Throws Error if there are both: a launcher would start the runner outside the image.
void check_launcher_and_image(const Measuring& measuring, const EnvironmentChoice& choice);

struct BenchRequest {
    Measuring measuring;
    EnvironmentChoice choice;
    std::string label;
    std::string out;
    bool needs_file = true; ///< without `out`, the report is written under a default name
};

bench::BenchOptions bench_options(const BenchRequest& request);
bench::Subject subject_of(const Environment& environment, const Variables& variables);
/// A report that cannot be written should show before the run, which may have waited in a queue.
void check_writable(const fs::path& file);
/// `KIND-LABEL.json`, or without a label `KIND-HOST.json`.
std::string default_report_file(std::string_view kind, const std::string& label,
                                const std::string& host);

struct BenchOutcome {
    std::optional<bench::Report> report; ///< nothing after a dry run
    std::string file;                    ///< that it was written to; may be empty
    std::string place;                   ///< after a dry run, where it would have run
};

BenchOutcome bench_environment(const BenchRequest& request, const Session& session);

/// `sync --check`: has torch compute on the target's device.
bench::ModeRun check_torch(const Environment& environment, const Session& session);

/// What is wanted of a comparison of reports.
struct VerdictOptions {
    std::string require;
    std::string html;
    std::string csv;
};

/// `--html a.json b.json c.json` must not cost the user a report.
void refuse_to_replace_a_report(const VerdictOptions& options);

/// A pipe can be read only once, and only the text tells which kind of report it holds.
struct ReportFile {
    std::string name;
    std::string text;
};
std::vector<ReportFile> read_report_files(const std::vector<std::string>& names);

/// `bench compare`. `only` is as in Measuring.
bench::ReportComparison compare_report_files(const std::vector<ReportFile>& files,
                                             const std::vector<std::string>& only);

} // namespace lockstep
