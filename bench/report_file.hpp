#pragma once

#include "base/json.hpp"

#include <functional>
#include <string>
#include <string_view>

namespace lockstep::bench {

/// What the files of `bench` and of `bench speed` have in common.
struct ReportFormat {
    std::string_view name;
    int version;
    std::string_view command; ///< that writes it, after `lockstep`

    /// The members `format` and `version`.
    Json heading() const;
    /// Whether `text` says that it is such a report, even if it is damaged.
    bool is_claimed_by(std::string_view text) const;
    /// Passes a report of a known version to `take`. Any Error, from there too, names `file`.
    void read(std::string_view text, const std::string& file,
              const std::function<void(const Json&)>& take) const;
};

} // namespace lockstep::bench
