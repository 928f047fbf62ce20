#include "interop/import/specs/reading.hpp"

#include "base/secrets.hpp"
#include "lockfiles/manifest/python_ranges.hpp"
#include "platforms/acceptance.hpp"

#include <fmt/format.h>
#include <set>

namespace lockstep::interop {

std::filesystem::path SpecReading::folder_of(const std::string& name) const {
    return (surroundings.current / name).lexically_normal().parent_path();
}

std::optional<bool> SpecReading::holds(const pypi::Marker& marker, const TargetSpec& target) const {
    std::set<bool> answers;
    for (const auto& python :
         pythons_within(python_after_import(target.python, result.shared.python))) {
        answers.insert(marker.holds_in_lock(marker_environment(target.facts, python), extras));
    }
    return answers.size() == 1 ? std::optional(*answers.begin()) : std::nullopt;
}

void SpecReading::note(const Place& place, const std::string& message, const std::string& hint) {
    result.remarks.emplace_back(Diagnostic{without_secrets(message), without_secrets(hint), place,
                                           Diagnostic::Severity::note});
}

void SpecReading::warn(const Place& place, const std::string& message, const std::string& hint,
                       std::string in_full) {
    note(place, message, hint);
    result.remarks.back().severity = Diagnostic::Severity::warning;
    result.remarks.back().left_behind = std::move(in_full);
}

void SpecReading::leave(const Place& place, const std::string& what, const std::string& reason,
                        const std::string& hint, std::string in_full) {
    warn(place, fmt::format("`{}` is not imported: {}", what, reason), hint, std::move(in_full));
    result.remarks.back().is_loss = true;
}

} // namespace lockstep::interop
