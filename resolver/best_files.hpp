#pragma once

#include "packages/pypi/wheel_name.hpp"
#include "resolver/package.hpp"

#include <map>

namespace lockstep::resolver {

/// The lowest is best, as pip orders the files of one version; the pin comes before all.
struct Merit {
    bool unpinned = true;
    bool yanked = false;
    std::size_t tag = 0;
    std::optional<pypi::WheelName::BuildTag> build;
    std::size_t source = 0; ///< the place among the package's sources
    std::string_view filename;

    bool operator<(const Merit& other) const;
};

/// Keeps the best wheel and the best sdist of each version of a project.
class BestFiles {
public:
    void offer(const Candidate& file, Merit merit);

    /// Adds them to the package's candidates, and puts all of those newest first. An sdist beside
    /// a wheel is left out unless it is wanted or pinned: otherwise every release that does not
    /// fit would be tried again, as its sdist.
    void add_to(Package& package, bool wants_sdists);

private:
    struct Best {
        Merit merit;
        const pypi::IndexFile* file = nullptr;
        WheelIndex* index = nullptr;
        pypi::Version version; ///< as this file spells it: `1.0` or `1.0.0`
    };
    struct Release {
        Best wheel;
        Best sdist;
    };

    std::map<pypi::Version, Release, std::greater<>> releases_;
};

} // namespace lockstep::resolver
