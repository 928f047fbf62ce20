#include "compare/variance/experiments.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "compare/diff/held_versions.hpp"
#include "compare/diff/recorded_causes.hpp"
#include "compare/pip/prediction.hpp"
#include "compare/variance/past_sources.hpp"
#include "compare/variance/releases.hpp"
#include "resolver/interface/source_reader.hpp"
#include "resolver/torch/resolve_target.hpp"

#include <algorithm>
#include <bit>
#include <fmt/format.h>

namespace lockstep::variance {
namespace {

using diff::Cause;
using diff::Change;
using diff::ChangeKind;
using diff::Contrast;
using diff::Factor;
using Causes = std::vector<Cause>;
using Factors = std::vector<Factor>;

bool is_on_index(const LockedPackage& package) {
    return !package.is_conda() && !package.url;
}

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
    Trials(const diff::Comparison& sides, SourcesOf sources)
        : sides_(sides), sources_(std::move(sources)) {
        if (sides.old_side.origin == diff::Snapshot::Origin::lock) {
            look_for_yanks(sides.old_side, true);
            look_for_yanks(sides.new_side, false);
        }
    }

    const std::vector<Yank>& yanks() const { return yanks_; }
    /// Changed packages of either side that their source no longer lists.
    const std::set<std::string>& deleted_files() const { return deleted_; }
    /// Of the first trial that the sources did not answer, or "".
    const std::string& failure() const { return failure_; }

    /// All that differs between the sides under this history.
    Factors factors(const History& history) const {
        Factors all = transformed(sides_.differences, &Cause::factor);
        if (history.old_time != history.new_time) {
            all.push_back(Factor::date);
        }
        if (history.has_yank) {
            all.push_back(Factor::yanked);
        }
        return sort_unique(std::move(all));
    }

    /// The old side, with the new side's value for each of these factors.
    const Trial& run(const History& history, const Factors& changed) {
        const auto takes = [&](Factor factor) { return contains(changed, factor); };
        TargetSpec spec = sides_.old_side.target.spec;
        Factors settings;
        for (const diff::Cause& difference : sides_.differences) {
            if (takes(difference.factor)) {
                diff::adopt(spec, sides_.new_side.target.spec, difference.factor);
                settings.push_back(difference.factor);
            }
        }
        std::set<ReleaseName> unyanked;
        for (const Yank& yank : yanks_) {
            if (!history.has_yank || (takes(Factor::yanked) ? yank.in_new : yank.in_old)) {
                unyanked.insert(yank.release);
            }
        }
        const auto& time = takes(Factor::date) ? history.new_time : history.old_time;
        Key key{std::move(settings), time, unyanked};
        if (const auto known = trials_.find(key); known != trials_.end()) {
            return known->second;
        }
        Trial trial = solve(spec, time, std::move(unyanked));
        failure_ = failure_.empty() ? trial.failure : failure_;
        return trials_[std::move(key)] = std::move(trial);
    }

    /// Another target of a side's lock, by itself and with the side's requests and cut-off, since
    /// its own hold no other target back.
    const Trial& run_beside(const diff::Snapshot& side, const LockedTarget& other,
                            const std::optional<Timestamp>& time) {
        const auto [entry, is_new] = trials_beside_.try_emplace({&side, &other, time});
        if (is_new) {
            TargetSpec spec = other.spec;
            diff::adopt(spec, side.target.spec, Factor::request);
            diff::adopt(spec, side.target.spec, Factor::date);
            entry->second = solve(spec, time, {});
            failure_ = failure_.empty() ? entry->second.failure : failure_;
        }
        return entry->second;
    }

private:
    void look_for_yanks(const diff::Snapshot& side, bool is_old) {
        Sources& sources = sources_(side.target.spec);
        for (const LockedPackage& package : side.target.packages) {
            if (is_on_index(package)) {
                sources.index(package.source).prefetch_files(package.name);
            }
        }
        for (const LockedPackage& package : side.target.packages) {
            if (!is_on_index(package)) {
                continue;
            }
            const auto files = sources.index(package.source).files(package.name);
            const LockedFile& locked = diff::file_of(package);
            const auto file = std::ranges::find(files, locked.name, &pypi::IndexFile::filename);
            if (file == files.end()) {
                deleted_.insert(locked.name);
            } else if (file->yanked && !locked.yanked) {
                const ReleaseName release{package.name, package.version.str()};
                auto yank = std::ranges::find(yanks_, release, &Yank::release);
                if (yank == yanks_.end()) {
                    yank = yanks_.insert(yank, Yank{release, *file->yanked, file->upload_time});
                }
                (is_old ? yank->in_old : yank->in_new) = true;
            }
        }
    }

    Trial solve(const TargetSpec& spec, const std::optional<Timestamp>& time,
                std::set<ReleaseName> unyanked) try {
        if (!outage_.empty()) {
            return {.failure = outage_};
        }
        if (sides_.old_side.origin == diff::Snapshot::Origin::prediction) {
            pip::Prediction prediction = pip::predict(spec, sources_(spec));
            return prediction.failure ? Trial{} : Trial{std::move(prediction.result.target)};
        }
        const auto sources = past_sources(sources_(spec), time, std::move(unyanked));
        Reporter silent;
        RecordedSources recorded({&sides_.old_side.target, &sides_.new_side.target});
        Resolution resolution = resolve_target(
            {.spec = spec, .identify_files = false, .source_reader = &recorded}, *sources, silent);
        auto* solution = std::get_if<Solution>(&resolution);
        return solution == nullptr ? Trial{} : Trial{std::move(solution->target)};
    } catch (const Error& error) {
        if (error.code() == ErrorCode::network) {
            outage_ = error.what();
        }
        // A mixture of two valid targets need not be valid, and then it has no solution.
        return error.code() == ErrorCode::invalid_input ? Trial{} : Trial{.failure = error.what()};
    }

    using Key = std::tuple<Factors, std::optional<Timestamp>, std::set<ReleaseName>>;

    const diff::Comparison& sides_;
    SourcesOf sources_;
    std::vector<Yank> yanks_;
    std::set<std::string> deleted_;
    std::map<Key, Trial> trials_;
    std::map<std::tuple<const diff::Snapshot*, const LockedTarget*, std::optional<Timestamp>>,
             Trial>
        trials_beside_;
    std::string failure_;
    std::string outage_; ///< after a network failure, no further trial waits for the same again
};

/// Whether a trial has what one side of a change has, in the respect in which the sides differ.
bool gives(const Trial& trial, const Change& change, const std::optional<LockedPackage>& wanted) {
    if (!trial.solution) {
        return false;
    }
    const LockedPackage* found =
        diff::counterpart(*trial.solution, wanted ? *wanted : change.package());
    if (change.kind == ChangeKind::added || change.kind == ChangeKind::removed) {
        return (found != nullptr && found->name == change.package().name) == wanted.has_value();
    }
    if (found == nullptr || !wanted) {
        return false;
    }
    return change.kind == ChangeKind::version
               ? std::is_eq(found->version.compare(wanted->version))
               : diff::file_of(*found).name == diff::file_of(*wanted).name &&
                     found->source == wanted->source;
}

/// Whether a trial has the newer package of a change, or a still newer version.
bool reaches(const Trial& trial, const Change& change, const LockedPackage& newer) {
    const LockedPackage* found =
        trial.solution ? diff::counterpart(*trial.solution, newer) : nullptr;
    return gives(trial, change, newer) ||
           (found != nullptr && change.kind == ChangeKind::version &&
            std::is_gt(diff::compare_releases(found->version, newer.version)));
}

std::string in_words(Factor factor) {
    static const std::map<Factor, std::string> words{
        {Factor::request, "requests"}, {Factor::python, "Python"},  {Factor::cuda, "CUDA"},
        {Factor::gpu, "GPUs"},         {Factor::source, "sources"}, {Factor::yanked, "yanks"}};
    return words.contains(factor) ? words.at(factor) : std::string(to_string(factor));
}

class Experiments {
public:
    Experiments(diff::Comparison& sides, const SourcesOf& sources)
        : sides_(sides), sources_(sources), trials_(sides, sources) {}

    void run() {
        const std::vector<History> histories = likeliest_histories();
        for (Change& change : sides_.changes) {
            if (change.is_settled) {
                continue;
            }
            const auto history = std::ranges::find_if(
                histories, [&](const History& one) { return reproduces(one, change); });
            Causes causes =
                history == histories.end() ? unreproduced(change) : isolate(*history, change);
            if (causes.size() == 1 &&
                (causes[0].factor == Factor::date || causes[0].factor == Factor::unknown)) {
                causes = held_back(change).value_or(causes);
            }
            if (causes.empty() ||
                (causes[0].factor == Factor::unknown && !trials_.failure().empty())) {
                continue;
            }
            if (causes[0].factor != Factor::unknown || change.causes[0].factor == Factor::unknown ||
                change.causes[0].factor == Factor::date ||
                change.causes[0].factor == Factor::kept) {
                change.causes = std::move(causes);
                change.follows.reset();
                change.is_settled = true;
            }
        }
        if (!trials_.failure().empty()) {
            sides_.notes.push_back("some trial solves could not be made: " + trials_.failure());
        }
    }

private:
    bool reproduces(const History& history, const Change& change) {
        return gives(trials_.run(history, {}), change, change.old_package) &&
               gives(trials_.run(history, trials_.factors(history)), change, change.new_package);
    }

    /// When an index first had a name, and so began to hide a later index's releases of it. That is
    /// the one way in which an upload takes a choice away, so a side may be younger than its files.
    std::set<Timestamp> takeovers(const diff::Snapshot& side) const {
        const TargetSpec& spec = side.target.spec;
        std::set<Timestamp> times;
        for (const auto* list :
             {&sides_.old_side.target.packages, &sides_.new_side.target.packages}) {
            for (const LockedPackage& package : *list) {
                const bool is_searched =
                    is_on_index(package) && !spec.sources.package_index.contains(package.name);
                for (std::size_t i = 0; is_searched && i + 1 < spec.sources.indexes.size(); ++i) {
                    const auto files =
                        sources_(spec).index(spec.sources.indexes[i]).files(package.name);
                    const auto first =
                        std::ranges::min_element(files, {}, &pypi::IndexFile::upload_time);
                    if (first != files.end()) {
                        times.insert(first->upload_time.value_or(Timestamp{}));
                        break;
                    }
                }
            }
        }
        return times;
    }

    /// The histories that could have led to the sides. Those that assume least come first: one time
    /// for both sides, then a yank, then two times.
    std::vector<History> possible_histories() const {
        if (sides_.old_side.origin != diff::Snapshot::Origin::lock) {
            return {History{}};
        }
        const auto before = sides_.old_side.latest_upload();
        const auto after = sides_.new_side.latest_upload();
        const auto both = std::max(before, after);
        const auto& yanks = trials_.yanks();
        const bool has_yank =
            std::ranges::any_of(yanks, [](const Yank& yank) { return yank.in_old != yank.in_new; });
        std::vector<History> common{{}, {both, both}};
        for (const diff::Snapshot* side : {&sides_.old_side, &sides_.new_side}) {
            for (const Timestamp time : takeovers(*side)) {
                if (both && time > *both) {
                    common.push_back({time, time});
                }
            }
        }
        std::vector<History> histories;
        for (const auto& times : {common, std::vector<History>{{before, after}}}) {
            append_all(histories, times);
            for (std::size_t i = 0; has_yank && i < times.size(); ++i) {
                histories.push_back({times[i].old_time, times[i].new_time, true});
            }
        }
        return histories;
    }

    /// The possible histories, by how many changes they reproduce. The search ends at one that
    /// reproduces all.
    std::vector<History> likeliest_histories() {
        std::multimap<std::size_t, History> by_misses;
        for (const History& history : possible_histories()) {
            const auto misses = std::ranges::count_if(
                sides_.changes, [&](const Change& one) { return !reproduces(history, one); });
            by_misses.emplace(misses, history);
            if (misses == 0) {
                break;
            }
        }
        return transformed(by_misses, [](const auto& entry) { return entry.second; });
    }

    /// Tries every set of one factor, then of two and so on, and reports all that work at the first
    /// size at which any does. So each member of a set is shown to be needed.
    Causes isolate(const History& history, const Change& change) {
        const Factors all = trials_.factors(history);
        std::map<Factor, std::string> found;
        bool has_gaps = false;
        for (std::size_t size = 1; size <= all.size() && found.empty() && !has_gaps; ++size) {
            for (unsigned mask = 1; mask < 1U << all.size(); ++mask) {
                if (static_cast<std::size_t>(std::popcount(mask)) != size) {
                    continue;
                }
                Factors some;
                std::ranges::copy_if(all, std::back_inserter(some), [&, bit = 0U](Factor) mutable {
                    return ((mask >> bit++) & 1U) != 0;
                });
                const Trial& result = trials_.run(history, some);
                has_gaps = has_gaps || !result.failure.empty();
                for (const Factor factor :
                     gives(result, change, change.new_package) ? some : Factors{}) {
                    found.emplace(factor, proof(some));
                }
            }
        }
        if (const Yank* yank = found.contains(Factor::yanked) ? yank_without_order() : nullptr) {
            return {{Factor::unknown,
                     fmt::format(
                         "`{}` was made either before {} {} was uploaded or after it was yanked; "
                         "the history of the two files would decide it",
                         sides_.old_side.label, yank->release.first, yank->release.second)}};
        }
        Causes causes;
        for (const auto& [factor, sentence] : found) {
            const std::string fact = evidence(factor, change);
            causes.push_back({factor, fact.empty() ? sentence : fact + "; " + sentence});
        }
        return causes;
    }

    /// A yank of the new side's own release can be the cause only if the old side is the later one.
    const Yank* yank_without_order() const {
        return first_where(trials_.yanks(), [&](const Yank& yank) {
            return !yank.in_old &&
                   (!yank.upload_time || yank.upload_time > sides_.old_side.latest_upload());
        });
    }

    std::string proof(const Factors& changed) const {
        return fmt::format("solving `{}` again with {} the {} of `{}` makes this change{}",
                           sides_.old_side.label, changed.size() == 1 ? "only" : "just",
                           list_in_words(transformed(changed, in_words)), sides_.new_side.label,
                           changed.size() == 1 ? "" : ", and no part of that does");
    }

    /// What the sources show of how a factor that is known to be a cause does its work, or "".
    std::string evidence(Factor factor, const Change& change) const {
        if (factor == Factor::yanked) {
            std::vector<std::string> facts;
            for (const Yank& yank : trials_.yanks()) {
                if (yank.in_old != yank.in_new) {
                    facts.push_back(
                        fmt::format("{} {} was yanked{}", yank.release.first, yank.release.second,
                                    yank.reason.empty() ? "" : " (" + yank.reason + ")"));
                }
            }
            return list_in_words(facts);
        }
        if (!change.old_package || !change.new_package) {
            return "";
        }
        const auto [package, own, older, other] = Contrast::of(sides_, change);
        const std::string subject = diff::subject_of(change, package, own);
        if (factor == Factor::date && diff::file_of(package).upload_time > other.latest_upload()) {
            return subject + " was uploaded on " +
                   diff::file_of(package).upload_time.value_or(Timestamp{}).date() +
                   (other.origin == diff::Snapshot::Origin::lock &&
                            !other.target.spec.policy.exclude_newer
                        ? fmt::format(", and `{}` is older than that or kept what it had",
                                      other.label)
                        : "");
        }
        const diff::Circumstances circumstances(other);
        for (const Release& release :
             list_releases(diff::Artifact::of(package), circumstances, sources_(own.target.spec))) {
            for (const diff::Obstacle& obstacle : release.obstacles) {
                if (release.artifact.version == package.version && obstacle.factor == factor) {
                    return subject + " " + obstacle.predicate;
                }
            }
        }
        const auto recorded = std::ranges::find(change.causes, factor, &Cause::factor);
        return recorded == change.causes.end() ? "" : recorded->detail;
    }

    /// One side alone and without its locked versions. It sees only the yanks that it has heeded.
    const Trial& afresh(const diff::Snapshot& side, const std::optional<Timestamp>& time) {
        const History then{time, time, true};
        return trials_.run(then, &side == &sides_.old_side ? Factors{} : trials_.factors(then));
    }

    /// Why a side lacks the newer package although its settings give it: another target of its lock
    /// cannot have that, or the side keeps an earlier choice. Nothing if time alone may explain it.
    std::optional<Causes> held_back(const Change& change) {
        if (!change.old_package || !change.new_package ||
            sides_.old_side.origin != diff::Snapshot::Origin::lock) {
            return std::nullopt;
        }
        const Contrast contrast = Contrast::of(sides_, change);
        const auto written = contrast.behind.latest_upload_in_lock();
        const auto uploaded = diff::file_of(contrast.newer).upload_time;
        const auto both = std::max(written, contrast.ahead.latest_upload());
        if (!reaches(afresh(contrast.behind, both), change, contrast.newer)) {
            return std::nullopt;
        }
        if (const auto cause = held_by_another_target(change, contrast, both)) {
            return Causes{*cause};
        }
        if (!written || !uploaded) {
            return std::nullopt;
        }
        const Trial& then = afresh(contrast.behind, written);
        if (*uploaded <= *written && reaches(then, change, contrast.newer)) {
            Cause cause = diff::kept_version(change, contrast);
            cause.detail += ", and solving it afresh moves it";
            return Causes{cause};
        }
        if (*uploaded <= *written || !then.solution || gives(then, change, contrast.older)) {
            return std::nullopt;
        }
        return Causes{
            {Factor::date, fmt::format("{} was uploaded on {}",
                                       diff::subject_of(change, contrast.newer, contrast.ahead),
                                       uploaded->date())},
            {Factor::kept, fmt::format("`{}` was keeping an earlier choice even before that",
                                       contrast.behind.label)}};
    }

    std::optional<Cause> held_by_another_target(const Change& change, const Contrast& contrast,
                                                const std::optional<Timestamp>& time) {
        for (const LockedTarget* holder : diff::possible_holders(sides_, change)) {
            const Trial& alone = trials_.run_beside(contrast.behind, *holder, time);
            const LockedPackage* best =
                alone.solution ? diff::counterpart(*alone.solution, contrast.older) : nullptr;
            if (best != nullptr &&
                std::is_lt(diff::compare_releases(best->version, contrast.newer.version))) {
                return diff::held_by_machine(sides_, change)
                    .value_or(diff::aligned_with(
                        *holder, contrast,
                        fmt::format(", which gets no more than {} when solved alone",
                                    best->version)));
            }
        }
        return diff::went_back_to_holder(sides_, change);
    }

    /// The causes of a change that no history reproduces: a side keeps choices from several times,
    /// or a file is gone.
    Causes unreproduced(const Change& change) {
        if (!change.old_package || !change.new_package) {
            return {{Factor::unknown,
                     "solving again does not give both sides back, so one keeps an earlier "
                     "choice; `lockstep lock --upgrade` on both would decide it"}};
        }
        const auto [package, own, older, other] = Contrast::of(sides_, change);
        const bool other_is_old = &other == &sides_.old_side;
        if (trials_.deleted_files().contains(diff::file_of(package).name) && !other_is_old &&
            sides_.differences.empty()) {
            return {{Factor::source, fmt::format("`{}` no longer lists `{}`", package.source,
                                                 diff::file_of(package).name)}};
        }
        const auto& uploaded = diff::file_of(package).upload_time;
        const auto& earlier = diff::file_of(older).upload_time;
        const History then{own.latest_upload(), own.latest_upload()};
        if (uploaded && earlier && *uploaded > *earlier &&
            gives(trials_.run(then, other_is_old ? Factors{} : trials_.factors(then)), change,
                  package)) {
            return {{Factor::date,
                     fmt::format("{} was uploaded on {}; `{}` takes it too when solved afresh",
                                 diff::subject_of(change, package, own), uploaded->date(),
                                 other.label)}};
        }
        return {
            {Factor::unknown,
             uploaded
                 ? "solving again does not give both sides back, so one keeps an earlier choice or "
                   "its source has changed; `lockstep lock --upgrade` on both would decide it"
                 : fmt::format("`{}` gives no upload dates, so the past cannot be solved again; "
                               "`lockstep lock --upgrade` on both sides would decide it",
                               package.source)}};
    }

    diff::Comparison& sides_;
    const SourcesOf& sources_;
    Trials trials_;
};

} // namespace

void find_causes_by_experiment(diff::Comparison& comparison, const SourcesOf& sources) {
    const auto& changes = comparison.changes;
    if (!comparison.old_side.has_settings() ||
        comparison.old_side.origin != comparison.new_side.origin ||
        std::ranges::all_of(changes, [](const Change& one) { return one.is_settled; })) {
        return;
    }
    try {
        Experiments(comparison, sources).run();
    } catch (const Error& error) {
        comparison.notes.push_back(fmt::format("no trial solves could be made: {}", error.what()));
    }
}

} // namespace lockstep::variance
