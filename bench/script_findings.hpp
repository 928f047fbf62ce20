#pragma once

#include "base/json.hpp"
#include "bench/compare.hpp"

namespace lockstep::bench {

/// Something that the runs or the traces of a script show, in words.
struct ScriptFinding {
    std::string summary;
    std::vector<std::string> causes;
    std::string hint;
};

/// That a script differs from itself, that tracing changes it, or that its trace is cut short.
std::vector<ScriptFinding> script_findings(const Report& report);
/// The same for each report, and then where each parts from the baseline.
std::vector<ScriptFinding> script_findings(const ReportComparison& comparison);

/// For each mode and each report whose trace parts from the baseline's, strict mode first.
Json::Array divergences_json(const ReportComparison& comparison);

} // namespace lockstep::bench
