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

/// One transfer's part in a progress bar. Bytes that come again after a restart count once.
class TransferProgress {
public:
    explicit TransferProgress(Reporter& reporter) : reporter_(reporter) {}

    void add(std::uint64_t bytes) {
        position_ += bytes;
        if (position_ > reported_) {
            reporter_.advance(position_ - reported_);
            reported_ = position_;
        }
    }
    void restart() { position_ = 0; }
    std::uint64_t position() const { return position_; }

private:
    Reporter& reporter_;
    std::uint64_t position_ = 0;
    std::uint64_t reported_ = 0;
};

} // namespace lockstep
