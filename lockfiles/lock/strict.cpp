#include "lockfiles/lock/strict.hpp"

namespace lockstep {

std::vector<StrictVariable> strict_pins(const LockedTarget& target) {
    const LockedPackage* numpy = installer_of(target.packages, "numpy");
    const auto version =
        numpy != nullptr ? pypi::Version::try_parse(numpy->version.str()) : std::nullopt;
    std::optional<Level> series;
    if (version) {
        series = Level{static_cast<unsigned>(version->number(0)),
                       static_cast<unsigned>(version->number(1))};
    }
    return strict_numerics(target.spec.facts, target.spec.environment.threads, series);
}

void clear_strict_settings(EnvironmentSettings& settings) {
    const EnvironmentSettings defaults;
    settings.numerics = defaults.numerics;
    settings.threads = defaults.threads;
    settings.deterministic = defaults.deterministic;
}

} // namespace lockstep
