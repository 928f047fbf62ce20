#include "lockfiles/manifest/python_ranges.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "packages/pypi/specifier.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

pypi::SpecifierSet range_of_python(std::string setting) {
    if (setting.ends_with('t') || setting == "*") {
        setting.pop_back();
    }
    if (!setting.empty() && is_digit(setting.front())) {
        const bool is_series = setting.find_first_not_of("0123456789.") == std::string::npos &&
                               std::ranges::count(setting, '.') < 2;
        setting = "==" + setting + (is_series ? ".*" : "");
    }
    return pypi::SpecifierSet::parse(setting);
}

} // namespace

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

std::string python_after_import(const std::string& present, const std::string& imported) {
    if (imported.empty() || present.empty() || imported == "*") {
        return imported.empty() ? present : imported;
    }
    const pypi::SpecifierSet wanted = range_of_python(imported);
    const auto versions = pythons_within(present);
    const bool fits = !versions.empty() && (present.ends_with('t') || !imported.ends_with('t')) &&
                      std::ranges::all_of(
                          versions, [&](const auto& version) { return wanted.contains(version); });
    return fits ? present : imported;
}

std::optional<std::string> python_of_both(const std::string& one, const std::string& other) {
    if (one.empty() || one == "*" || other == "*" || python_after_import(one, other) == one) {
        return python_after_import(one, other);
    }
    if (python_after_import(other, one) == other) {
        return other;
    }
    if (one.ends_with('t') || other.ends_with('t')) {
        return std::nullopt; // no range can ask for a free-threaded build
    }
    std::vector<pypi::Specifier> clauses = range_of_python(one).clauses();
    append_all(clauses, range_of_python(other).clauses());
    const std::string both = pypi::SpecifierSet(std::move(clauses)).str();
    return pythons_within(both).empty() ? std::nullopt : std::optional(both);
}

} // namespace lockstep
