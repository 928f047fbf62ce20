#pragma once

#include "lockfiles/lock/lock.hpp"

namespace lockstep {

/// Which groups a command was asked to take.
struct GroupChoice {
    std::vector<std::string> named; ///< as typed; each may list several, with commas
    bool dev = false;
    bool all = false;
    bool no_dev = false;
    bool no_defaults = false;
    bool with_defaults = true; ///< false for commands that take a group only when asked

    /// For what is handed on to other machines.
    static GroupChoice only_when_asked() { return {.with_defaults = false}; }
    bool is_asked() const { return !named.empty() || dev || all || no_dev || no_defaults; }

    /// The options of a command that takes the default groups, in a normal form such as
    /// `--group docs --no-dev`. Throws Error for what is no name.
    std::string options() const;
    static GroupChoice of_options(std::string_view options);
};

/// The groups that a choice comes to, sorted. Throws Error for one that the target lacks.
std::vector<std::string> chosen_groups(const TargetSpec& spec, const GroupChoice& choice);

/// The part of a section that its ungrouped requests and the chosen groups need, at the versions of
/// the whole. The result is a section like any other: its groups are the chosen ones, and they are
/// its default.
LockedTarget with_groups(LockedTarget section, const GroupChoice& choice);

/// The part that is comparable with an installed one: it has those of its groups that remain.
LockedTarget with_groups_of(LockedTarget section, const TargetSpec& installed);

/// The first group that brings the package that a user's name means.
std::optional<std::string> group_with(const LockedTarget& section, std::string_view name);

/// The groups that request this package; none if it is requested outside them too.
std::vector<std::string> groups_asking_for(const LockedTarget& section,
                                           const LockedPackage& package);

/// "the group `dev`", "the groups `dev` and `docs`".
std::string groups_in_words(const std::vector<std::string>& names);
/// "target `cpu`" or "target `cpu` with the group `dev`", for a part from `with_groups`.
std::string part_in_words(const TargetSpec& part);

} // namespace lockstep
