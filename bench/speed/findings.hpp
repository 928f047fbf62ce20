#pragma once

#include "bench/speed/report.hpp"

namespace lockstep::speed {

/// What a report's measurements say. Nothing is concluded from a model's name or its data sheet.
struct Finding {
    /// Of a machine: `cores`, `kernels`, `bandwidth`, `busy` or `slower`. Of a workload: `curve` or
    /// `precision`, then why the curve bends: `oversubscribed`, `hyperthreads`, `busy`, `startup`,
    /// `idle`, `memory` or `unknown`.
    std::string factor;
    std::string workload; ///< empty for the machine
    std::string text;     ///< whole sentences, as plain text
};

/// `all` includes `report`, and gives the machine against which its cores are judged.
std::vector<Finding> findings_of(const Report& report, const std::vector<NamedReport>& all);

/// Whether other programs took so much of the machine that a time is in doubt.
bool was_busy(const Report& report);

/// Three digits, or all before the point: "1.93", "14.2", "2350".
std::string figure(double value);

} // namespace lockstep::speed
