#include "compare/variance/trials.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "compare/pip/prediction.hpp"
#include "resolver/interface/source_reader.hpp"
#include "resolver/torch/resolve_target.hpp"

#include <algorithm>

namespace lockstep::variance {
namespace {

using diff::Factor;

bool is_on_index(const LockedPackage& package) {
    return !package.is_conda() && !package.url;
}

} // namespace

Trials::Trials(const diff::Comparison& sides, SourcesOf sources)
    : sides_(sides), sources_(std::move(sources)) {
    if (sides.old_side.origin == diff::Snapshot::Origin::lock) {
        look_for_yanks(sides.old_side, true);
        look_for_yanks(sides.new_side, false);
    }
}

void Trials::look_for_yanks(const diff::Snapshot& side, bool is_old) {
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
        const auto file = std::ranges::find_if(
            files, [&](const auto& one) { return one.filename == diff::file_of(package).name; });
        if (file == files.end()) {
            deleted_.insert(diff::file_of(package).name);
        } else if (file->yanked && !diff::file_of(package).yanked) {
            const ReleaseName release{package.name, package.version.str()};
            auto yank = std::ranges::find_if(
                yanks_, [&](const Yank& one) { return one.release == release; });
            if (yank == yanks_.end()) {
                yank = yanks_.insert(yank, Yank{release, *file->yanked, file->upload_time});
            }
            (is_old ? yank->in_old : yank->in_new) = true;
        }
    }
}

std::vector<Factor> Trials::factors(const History& history) const {
    std::set<Factor> all;
    for (const diff::Cause& difference : sides_.differences) {
        all.insert(difference.factor);
    }
    if (history.old_time != history.new_time) {
        all.insert(Factor::date);
    }
    if (history.has_yank) {
        all.insert(Factor::yanked);
    }
    return {all.begin(), all.end()};
}

const Trial& Trials::run(const History& history, const std::vector<Factor>& changed) {
    const auto takes = [&](Factor factor) { return contains(changed, factor); };
    TargetSpec spec = sides_.old_side.target.spec;
    std::vector<Factor> settings;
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
    return trials_.emplace(std::move(key), solve(spec, time, std::move(unyanked))).first->second;
}

Trial Trials::solve(const TargetSpec& spec, const std::optional<Timestamp>& time,
                    std::set<ReleaseName> unyanked) try {
    if (!outage_.empty()) {
        return {.failure = outage_};
    }
    if (sides_.old_side.origin == diff::Snapshot::Origin::prediction) {
        pip::Prediction prediction = pip::predict(spec, sources_(spec));
        return prediction.failure ? Trial{} : Trial{std::move(prediction.result.target)};
    }
    PastSources sources(sources_(spec), time, std::move(unyanked));
    Reporter silent;
    RecordedSources recorded({&sides_.old_side.target, &sides_.new_side.target});
    Resolution resolution = resolve_target(
        {.spec = spec, .identify_files = false, .source_reader = &recorded}, sources, silent);
    auto* solution = std::get_if<Solution>(&resolution);
    return solution == nullptr ? Trial{} : Trial{std::move(solution->target)};
} catch (const Error& error) {
    if (error.code() == ErrorCode::network) {
        outage_ = error.what();
    }
    // A mixture of two valid targets need not be valid, and then it has no solution.
    return error.code() == ErrorCode::invalid_input ? Trial{} : Trial{.failure = error.what()};
}

} // namespace lockstep::variance
