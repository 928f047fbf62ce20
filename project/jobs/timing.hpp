#pragma once

#include "bench/speed/comparison.hpp"
#include "project/jobs/benchmarking.hpp"

namespace lockstep {

struct SpeedRequest : BenchRequest {
    std::vector<std::string> threads; ///< each may be a list with commas
};

struct SpeedOutcome {
    std::optional<speed::Report> report; ///< nothing after a dry run
    std::string file;                    ///< that it was written to; may be empty
    std::string place;                   ///< after a dry run, where it would have run
};

/// Throws Error for what `bench speed` would refuse on any machine.
void check_speed_options(const Measuring& measuring, const std::vector<std::string>& threads);
/// `bench speed`.
SpeedOutcome time_environment(const SpeedRequest& request, const Session& session);

/// `bench compare`, for reports of `bench speed`. Gives nothing if none of the files is one, and
/// throws Error if only some are.
std::optional<speed::Comparison> compare_speed_files(const std::vector<ReportFile>& files,
                                                     const std::vector<std::string>& only);

} // namespace lockstep
