#pragma once

#include "lockfiles/lock/lock.hpp"

namespace lockstep {

/// Which groups a command was asked to take.
struct GroupChoice {
    std::vector<std::string> named; ///< as typed; each may list several, with commas
    bool dev = false;
    bool all = false;
    bool no_dev = false;
    bool with_defaults = true; ///< false for commands that take a group only when asked

    /// For what is handed on to other machines.
    static GroupChoice only_when_asked() { return {.with_defaults = false}; }
    /// Exactly the groups that this section was made for by `with_groups`.
    static GroupChoice as_in(const TargetSpec& selected) {
        return {.named = selected.default_groups, .with_defaults = false};
    }
    bool is_asked() const { return !named.empty() || dev || all || no_dev; }
};

/// The groups that a choice comes to, sorted. Throws Error for one that the target lacks.
std::vector<std::string> chosen_groups(const TargetSpec& spec, const GroupChoice& choice);

/// The part of a section that its ungrouped requests and the chosen groups need, at the versions of
/// the whole. The result is a section like any other: its groups are the chosen ones, and they are
/// its default. It does not change with the other groups unless a package that it holds does.
LockedTarget with_groups(LockedTarget section, const GroupChoice& choice);

} // namespace lockstep
