#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/os/workers.hpp"
#include "base/text.hpp"
#include "resolver/align/align.hpp"
#include "resolver/align/divergence.hpp"
#include "resolver/align/participant.hpp"

#include <algorithm>
#include <deque>
#include <fmt/format.h>

namespace lockstep {
namespace resolver {
namespace {

/// Words the report of one group of targets. It is drafted twice: first to learn what each target
/// must be asked, and then with the answers.
class Reviewer {
public:
    Reviewer(std::vector<Participant> targets, Lineup lineup, AlignMode mode)
        : targets_(std::move(targets)), lineup_(std::move(lineup)), mode_(mode),
          questions_(targets_.size()), answers_(targets_.size()) {}

    void add_to(AlignmentReport& report, Reporter& reporter) {
        AlignmentReport unanswered;
        draft(unanswered);
        parallel_for(targets_.size(), [&](std::size_t target) { ask(target, reporter); });
        draft(report);
    }

private:
    void draft(AlignmentReport& report) {
        for (const Subject& subject : lineup_.differing()) {
            report.differences.push_back(difference_over(subject));
        }
        add_other_commits(report);
        if (mode_ == AlignMode::converge) {
            return; // What moved is then told as a change to the lock.
        }
        std::map<std::pair<Subject, std::string>, std::vector<std::size_t>> held;
        for (std::size_t target = 0; target < targets_.size(); ++target) {
            for (const auto& [subject, entry] : lineup_[target].entries()) {
                if (!targets_[target].had_locked(subject, entry.release) &&
                    !targets_[target].alone().meets(
                        {subject, Wish::Relation::at_most, entry.release})) {
                    held[{subject, entry.release.str()}].push_back(target);
                }
            }
        }
        for (const auto& [key, targets] : held) {
            report.held_back.push_back(held_back_on(targets, key.first));
        }
    }

    /// A repository's commits may differ although its version does not.
    void add_other_commits(AlignmentReport& report) const {
        std::map<std::string, VersionDifference> commits;
        for (std::size_t target = 0; target < targets_.size(); ++target) {
            for (const auto& [subject, entry] : lineup_[target].entries()) {
                if (const LockedGit* git = entry.package->git()) {
                    auto& each =
                        commits
                            .try_emplace(subject.name,
                                         VersionDifference{.name = subject.name, .is_new = false})
                            .first->second;
                    each.versions[targets_[target].name()] = "commit " + git->commit.substr(0, 12);
                    each.is_new = each.is_new || !targets_[target].is_fixed(subject);
                }
            }
        }
        for (auto& [name, difference] : commits) {
            const std::string& first = difference.versions.begin()->second;
            if (std::ranges::any_of(difference.versions,
                                    [&](auto& each) { return each.second != first; })) {
                std::erase_if(report.differences,
                              [&](auto& each) { return each.name == difference.name; });
                difference.cause =
                    fmt::format("each target keeps its commit; where they name one ref, `lockstep "
                                "lock --upgrade-package {}` moves all to its newest",
                                name);
                report.differences.push_back(std::move(difference));
            }
        }
    }

    void ask(std::size_t target, Reporter& reporter) {
        if (questions_[target].empty()) {
            return;
        }
        Alignment alignment = targets_[target].alignment_with({});
        alignment.wishes.clear();
        alignment.questions = questions_[target];
        for (const auto& [subject, entry] : lineup_[target].entries()) {
            alignment.wishes.push_back({subject, Wish::Relation::same, entry.release});
        }
        try {
            answers_[target] =
                targets_[target].try_solve(alignment, reporter).value_or(Solution()).answers;
        } catch (const Error&) {
            check_interrupt(); // The lock does not need what this reads.
        }
    }

    /// Why a target does not have another one's release.
    std::string why_not(std::size_t target, const Subject& subject, const PackageVersion& release) {
        const std::string& name = targets_[target].name();
        if (targets_[target].is_fixed(subject)) {
            return fmt::format("`{}` keeps its locked versions", name);
        }
        const Wish question{subject, Wish::Relation::same, release};
        add_once(questions_[target], question);
        const auto place = static_cast<std::size_t>(
            std::ranges::find(questions_[target], question) - questions_[target].begin());
        return fmt::format(
            "`{}` cannot have {}{}", name, release,
            place < answers_[target].size() ? fmt::format(" ({})", answers_[target][place]) : "");
    }

    VersionDifference difference_over(const Subject& subject) {
        const std::vector<std::size_t> holders = lineup_.holders(subject);
        const auto is_fixed = [&](std::size_t each) { return targets_[each].is_fixed(subject); };
        VersionDifference difference{.name = subject.name,
                                     .is_major = lineup_.is_major(subject),
                                     .is_new = !std::ranges::all_of(holders, is_fixed)};
        // One target for each release, from the oldest; one that could have moved, if there is any.
        std::vector<std::size_t> speakers = holders;
        std::ranges::stable_partition(speakers, std::not_fn(is_fixed));
        std::ranges::stable_sort(
            speakers, [&](auto a, auto b) { return std::is_lt(lineup_.compare(a, b, subject)); });
        const auto repeats = std::ranges::unique(
            speakers, [&](auto a, auto b) { return std::is_eq(lineup_.compare(a, b, subject)); });
        speakers.erase(repeats.begin(), repeats.end());

        std::vector<std::string> causes;
        for (std::size_t i = 1; i < speakers.size(); ++i) {
            add_once(causes, why_apart(speakers[i - 1], speakers[i], subject));
        }
        difference.cause = join(causes, ", and ");
        for (const std::size_t holder : holders) {
            difference.versions[targets_[holder].name()] = lineup_.release(holder, subject).str();
        }
        return difference;
    }

    std::string why_apart(std::size_t older, std::size_t newer, const Subject& subject) {
        const Divergence& divergence = lineup_.between(older, newer);
        const auto own_doing = [&](std::size_t target) {
            const std::string doing = divergence.own_doing(lineup_[target], subject);
            const char* form =
                targets_[target].is_stale() ? " in a section that is out of date" : "";
            return doing.empty() ? ""
                                 : fmt::format("`{}` {}{}", targets_[target].name(), doing, form);
        };
        if (const std::string project = divergence.variant_behind(subject); !project.empty()) {
            return "the targets have different builds of " + project;
        }
        if (std::string doing = own_doing(older); !doing.empty()) {
            return doing;
        }
        const bool is_older_fixed = targets_[older].is_fixed(subject);
        const bool is_newer_fixed = targets_[newer].is_fixed(subject);
        if ((is_older_fixed && is_newer_fixed) ||
            (mode_ == AlignMode::upgrade && is_older_fixed != is_newer_fixed) ||
            (is_older_fixed && targets_[newer].upgrades(*lineup_[newer].find(subject)->package))) {
            return "locked versions stay; `lockstep lock --align` moves them, or says why it "
                   "cannot";
        }
        const std::string doing = own_doing(newer);
        return fmt::format("{}, and {}", why_not(older, subject, lineup_.release(newer, subject)),
                           doing.empty() ? why_not(newer, subject, lineup_.release(older, subject))
                                         : doing);
    }

    HeldBackVersion held_back_on(const std::vector<std::size_t>& targets, const Subject& subject) {
        const auto alone = [&](std::size_t target) -> const PackageVersion& {
            return targets_[target].alone().find(subject)->release;
        };
        const auto is_lower = [&](auto a, auto b) {
            return std::is_lt(alone(a).compare(alone(b)));
        };
        const std::size_t highest = std::ranges::max(targets, is_lower);
        std::size_t lowest = highest;
        for (const std::size_t holder : lineup_.holders(subject)) {
            if (std::is_eq(lineup_.compare(holder, highest, subject)) &&
                targets_[holder].alone().find(subject) != nullptr && is_lower(holder, lowest)) {
                lowest = holder;
            }
        }
        return {.name = subject.name,
                .version = lineup_.release(highest, subject).str(),
                .alone = alone(highest).str(),
                .targets = transformed(targets, [&](auto each) { return targets_[each].name(); }),
                .by = lowest != highest ? targets_[lowest].name() : "",
                .cause = why_not(lowest, subject, alone(highest)),
                .is_major = lineup_.is_major(subject)};
    }

    std::vector<Participant> targets_;
    Lineup lineup_;
    AlignMode mode_;
    std::vector<std::vector<Wish>> questions_;
    std::vector<std::vector<std::string>> answers_;
};

} // namespace
} // namespace resolver

AlignmentReport report_alignment(const std::vector<AlignedTarget>& targets,
                                 const std::vector<const LockedTarget*>& results, AlignMode mode,
                                 Reporter& reporter) {
    AlignmentReport report;
    for (const std::vector<std::size_t>& group : resolver::aligned_groups(targets)) {
        std::vector<resolver::Participant> participants =
            resolver::participants_of(group, targets, mode);
        std::deque<resolver::Holdings> holdings;
        std::vector<const resolver::Holdings*> lineup;
        for (const std::size_t place : group) {
            lineup.push_back(results[place] == targets[place].section
                                 ? &participants[lineup.size()].alone()
                                 : &holdings.emplace_back(*results[place]));
        }
        resolver::Reviewer(std::move(participants), resolver::Lineup(std::move(lineup)), mode)
            .add_to(report, reporter);
    }
    return report;
}

} // namespace lockstep
