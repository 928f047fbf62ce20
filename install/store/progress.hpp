#pragma once

#include "base/reporter.hpp"

namespace lockstep {

/// Shows a step's progress bar for as long as it lives.
class Progress {
public:
    Progress(Reporter& reporter, const std::string& step, std::uint64_t total, Reporter::Unit unit)
        : reporter_(reporter) {
        reporter.begin(step, total, unit);
    }
    Progress(const Progress&) = delete;
    Progress& operator=(const Progress&) = delete;
    ~Progress() { reporter_.end(); }

private:
    Reporter& reporter_;
};

} // namespace lockstep
