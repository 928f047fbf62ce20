#pragma once

#include "install/plan/request.hpp"
#include "lockfiles/lock/graph.hpp"

namespace lockstep {

/// Says which of two packages gets what both install.
class Precedence {
public:
    /// The strongest first.
    enum class Reason { chosen, requested, torch, twin, dependent, none };
    struct Verdict {
        Reason reason = Reason::none;
        const LockedPackage* winner = nullptr; ///< null for `none`
    };

    explicit Precedence(const TreeRequest& request);

    Verdict between(const LockedPackage& a, const LockedPackage& b) const;
    /// Whether `between` may choose a library of the two. A conda package and a wheel that collide
    /// are more often one project under two names, so they must be known twins or the user's
    /// choice.
    bool chooses_library(const LockedPackage& a, const LockedPackage& b) const;
    bool needs(const LockedPackage* from, const LockedPackage& to) const;

private:
    int request_rank(const LockedPackage& package) const;

    const LockedTarget& target_;
    std::vector<std::string> preferred_;
    mutable std::optional<DependencyGraph> graph_; ///< made on first use, which most trees lack
};

/// Ends the sentence "it wins, because".
std::string_view reason_in_words(Precedence::Reason reason);

} // namespace lockstep
