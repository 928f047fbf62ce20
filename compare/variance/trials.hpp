#pragma once

#include "compare/diff/comparison.hpp"
#include "compare/variance/past_sources.hpp"

#include <functional>

namespace lockstep::variance {

/// Finds the sources of a target. They must outlive the experiments.
using SourcesOf = std::function<Sources&(const TargetSpec&)>;

/// What a lock does not record: when each side was solved, and whether a yank fell between them.
struct History {
    std::optional<Timestamp> old_time; ///< nothing for the present
    std::optional<Timestamp> new_time;
    bool has_yank = false;
};

/// A side's release that has been yanked since.
struct Yank {
    ReleaseName release;
    std::string reason;
    std::optional<Timestamp> upload_time;
    bool in_old = false;
    bool in_new = false;
};

struct Trial {
    std::optional<LockedTarget> solution;
    std::string failure; ///< why the sources gave no answer; empty for a conflict
};

/// Solves mixtures of two sides, each once, by the rules that made the sides: lockstep's or pip's.
class Trials {
public:
    /// Throws Error if the sides' own sources cannot be read.
    Trials(const diff::Comparison& sides, SourcesOf sources);

    const std::vector<Yank>& yanks() const { return yanks_; }
    /// Changed packages of either side that their source no longer lists.
    const std::set<std::string>& deleted_files() const { return deleted_; }
    /// All that differs between the sides under this history.
    std::vector<diff::Factor> factors(const History& history) const;
    /// The old side, with the new side's value for each of these factors.
    const Trial& run(const History& history, const std::vector<diff::Factor>& changed);

private:
    void look_for_yanks(const diff::Snapshot& side, bool is_old);
    Trial solve(const TargetSpec& spec, const std::optional<Timestamp>& time,
                std::set<ReleaseName> unyanked);

    using Key =
        std::tuple<std::vector<diff::Factor>, std::optional<Timestamp>, std::set<ReleaseName>>;

    const diff::Comparison& sides_;
    SourcesOf sources_;
    std::vector<Yank> yanks_;
    std::set<std::string> deleted_;
    std::map<Key, Trial> trials_;
    std::string outage_; ///< after a network failure, no further trial waits for the same again
};

} // namespace lockstep::variance
