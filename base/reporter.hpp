#pragma once

#include "base/diagnostic.hpp"

#include <cstdint>
#include <string>

namespace lockstep {

/// Where libraries send what the user should hear. Safe to call from any thread. This base class
/// discards everything.
class Reporter {
public:
    virtual ~Reporter() = default;

    /// Shown only with `-v`.
    virtual void detail(const std::string& /*message*/) {}
    virtual void note(const std::string& /*message*/) {}
    virtual void warning(const std::string& /*message*/, const std::string& /*hint*/) {}
    void report(const Diagnostic& diagnostic) {
        if (diagnostic.severity == Diagnostic::Severity::warning) {
            warning(diagnostic.text(), diagnostic.hint);
        } else {
            note(diagnostic.text());
        }
    }

    enum class Unit { bytes, items };
    /// Starts the progress bar of a step, replacing the last one. A total of 0 is unknown.
    virtual void begin(const std::string& /*step*/, std::uint64_t /*total*/, Unit /*unit*/) {}
    virtual void advance(std::uint64_t /*amount*/) {}
    virtual void end() {}
};

} // namespace lockstep
