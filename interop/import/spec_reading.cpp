#include "interop/import/spec_reading.hpp"

#include "base/document/toml_value.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "platforms/acceptance.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <set>

namespace lockstep::interop {
namespace {

pypi::SpecifierSet range_of_python(std::string setting) {
    if (setting.ends_with('t') || setting == "*") {
        setting.pop_back();
    }
    if (!setting.empty() && is_digit(setting.front())) {
        const bool is_series = setting.find_first_not_of("0123456789.") == std::string::npos &&
                               std::count(setting.begin(), setting.end(), '.') < 2;
        setting = "==" + setting + (is_series ? ".*" : "");
    }
    return pypi::SpecifierSet::parse(setting);
}

/// Every release that a `python` setting could come to mean.
std::vector<pypi::Version> pythons_within(const std::string& setting) {
    const pypi::SpecifierSet range = range_of_python(setting);
    std::vector<pypi::Version> versions;
    for (int minor = 6; minor < 20; ++minor) {
        for (int patch = 0; patch < 30; ++patch) {
            auto version = pypi::Version::parse(fmt::format("3.{}.{}", minor, patch));
            if (range.contains(version)) {
                versions.push_back(std::move(version));
            }
        }
    }
    return versions;
}

} // namespace

Error SpecPlace::error(const std::string& summary, std::vector<std::string> causes,
                       const std::string& hint) const {
    return TomlValue{.file = file, .begin = {line, 1}}.error(summary, std::move(causes), hint);
}

std::filesystem::path SpecReading::folder_of(const std::string& name) const {
    return (surroundings.current / name).lexically_normal().parent_path();
}

std::optional<bool> SpecReading::holds(const pypi::Marker& marker, const TargetSpec& target) const {
    std::set<bool> answers;
    for (const auto& python :
         pythons_within(python_after_import(target.python, result.shared.python))) {
        answers.insert(marker.evaluate(marker_environment(target.facts, python)));
    }
    return answers.size() == 1 ? std::optional(*answers.begin()) : std::nullopt;
}

void SpecReading::note(const SpecPlace& place, const std::string& message,
                       const std::string& hint) {
    result.remarks.push_back({.file = place.file,
                              .line = place.line,
                              .message = without_secrets(message),
                              .hint = without_secrets(hint),
                              .is_note = true});
}

void SpecReading::leave(const SpecPlace& place, const std::string& what, const std::string& reason,
                        const std::string& hint) {
    note(place, fmt::format("`{}` is not imported: {}", what, reason), hint);
    result.remarks.back().is_note = false;
}

std::string python_after_import(const std::string& present, const std::string& imported) {
    if (imported.empty() || present.empty() || imported == "*") {
        return imported.empty() ? present : imported;
    }
    const pypi::SpecifierSet wanted = range_of_python(imported);
    const auto versions = pythons_within(present);
    const bool fits = !versions.empty() && (present.ends_with('t') || !imported.ends_with('t')) &&
                      std::all_of(versions.begin(), versions.end(),
                                  [&](const auto& version) { return wanted.contains(version); });
    return fits ? present : imported;
}

pypi::Marker both_markers(const pypi::Marker& a, const pypi::Marker& b) {
    if (a.empty() || b.empty()) {
        return a.empty() ? b : a;
    }
    return pypi::Marker::parse(fmt::format("({}) and ({})", a.str(), b.str()));
}

void add_once(std::vector<std::string>& list, const std::string& item) {
    if (std::find(list.begin(), list.end(), item) == list.end()) {
        list.push_back(item);
    }
}

} // namespace lockstep::interop
