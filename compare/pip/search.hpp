#pragma once

#include "compare/pip/demands.hpp"

namespace lockstep::pip {

struct Outcome {
    std::map<Slot, Offer*> chosen; ///< only what a request leads to
    Demands clash;                 ///< not empty if there is no solution
    bool gave_up = false;          ///< pip's limit on the number of decisions was reached
    std::vector<const Offer*> tried;
};

/// Decides slots in pip's order, and backtracks to where pip does. Where several solutions exist,
/// that order is what picks one, so this is no general solver and is not meant to be the fastest.
Outcome search(Catalogue& catalogue);

} // namespace lockstep::pip
