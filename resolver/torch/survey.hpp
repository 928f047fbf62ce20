#pragma once

#include "packages/sources.hpp"
#include "resolver/torch/routes.hpp"

namespace lockstep::resolver::torch {

/// Works out the builds of releases that the table lacks, and adds them to the routes. PyPI's
/// build is read from its wheel's requirements. PyTorch's indexes are asked, one variant at a time,
/// only while that leaves the target without a build for its driver. Throws what the sources do.
class Survey {
public:
    Survey(Routes& routes, const TargetSpec& spec, Sources& sources)
        : routes_(routes), spec_(spec), sources_(sources) {}

    /// Looks into a release that a solve wants, then into older ones until one has a build. Gives
    /// false if there was nothing to learn about it.
    bool look_into(Level series);
    /// Looks into every release after the table's last that the manifest allows, and into earlier
    /// ones if no other is open.
    void look_into_the_rest();

private:
    void learn(Level series);
    void learn_from_pypi(Level series);
    void learn_from_indexes(Level series);
    std::vector<std::string> likely_variants(Level series) const;
    bool index_has(const std::string& variant, Level series, bool is_a_guess) const;
    std::vector<Level> series_on_pypi() const;
    const pypi::IndexFile* wheel_of(Level series, WheelIndex& index) const;

    Routes& routes_;
    const TargetSpec& spec_;
    Sources& sources_;
};

} // namespace lockstep::resolver::torch
