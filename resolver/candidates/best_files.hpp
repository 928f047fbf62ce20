#pragma once

#include "resolver/candidates/package.hpp"

#include <deque>

namespace lockstep::resolver {

/// A file that the target can take, with what orders the files of one version as in pip.
struct UsableFile {
    ListedFile listed;
    pypi::Version version; ///< as this file spells it: `1.0` or `1.0.0`
    bool is_sdist = false;
    bool is_new = true; ///< false for the preference, which comes before all
    bool yanked = false;
    std::size_t tag = 0;
    std::string_view build;
    std::size_t source = 0; ///< the place among the package's sources

    /// The newest first, then wheels before the sdists, then the best.
    bool operator<(const UsableFile& other) const;
};

/// Adds the best wheel and the best sdist of each version to the package's candidates, and puts all
/// of those newest first. An sdist beside a wheel is left out unless it is wanted or preferred:
/// otherwise every release that does not fit would be tried again, as its sdist.
void add_best_files(Package& package, const std::deque<UsableFile>& files, bool wants_sdists);

} // namespace lockstep::resolver
