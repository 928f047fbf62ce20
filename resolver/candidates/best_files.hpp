#pragma once

#include "resolver/candidates/package.hpp"

#include <deque>

namespace lockstep::resolver {

/// What orders the files of one version, as in pip; the pin comes before all.
struct Merit {
    bool unpinned = true;
    bool yanked = false;
    std::size_t tag = 0;
    std::string_view build;
    std::size_t source = 0; ///< the place among the package's sources
};

/// Keeps the best wheel and the best sdist of each version of a project.
class BestFiles {
public:
    void offer(const Candidate& file, const Merit& merit);

    /// Adds them to the package's candidates, and puts all of those newest first. An sdist beside
    /// a wheel is left out unless it is wanted or pinned: otherwise every release that does not
    /// fit would be tried again, as its sdist.
    void add_to(Package& package, bool wants_sdists);

private:
    struct Offer {
        pypi::Version version; ///< as this file spells it: `1.0` or `1.0.0`
        bool is_sdist = false;
        Merit merit;
        const pypi::IndexFile* file = nullptr;
        WheelIndex* index = nullptr;

        /// The newest first, then wheels before the sdists, then the best.
        bool operator<(const Offer& other) const;
    };

    std::deque<Offer> offers_;
};

} // namespace lockstep::resolver
