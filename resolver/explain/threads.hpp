#pragma once

#include "resolver/explain/story.hpp"

namespace lockstep::resolver {

/// The links that lead from the requests to one ending: two chains for a package that is wanted at
/// different versions, and one otherwise.
struct StoryThread {
    const Ending* ending = nullptr;
    std::vector<const Link*> links;
    /// Whether its links fail whichever of their statements apply. If not, their ranges overlap,
    /// and a reader would not see the clash in them.
    bool is_plain = false;
    double share = 0; ///< roughly, of the ways to meet the requests, those that it rules out
};

/// One for each ending that has words: the plain ones first, and then by their share.
std::vector<StoryThread> threads_of(const Story& story);

} // namespace lockstep::resolver
