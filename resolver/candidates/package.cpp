#include "resolver/candidates/package.hpp"

#include "base/lists.hpp"
#include "base/url.hpp"

#include <algorithm>
#include <utility>

namespace lockstep::resolver {
namespace {

using Candidates = std::span<const Candidate>;

std::string url_location(const std::string& url) {
    return percent_decode(without_credentials(without_fragment(url)));
}

/// Drops the newest and oldest candidates whose release numbers alone rule them out. Each of a
/// thousand releases may ask for another range of a project that has thousands too.
Candidates within_bounds(Candidates candidates, const pypi::Specifier& clause) {
    using Operator = pypi::Specifier::Operator;
    const Operator op = clause.op;
    const auto order = [&](const Candidate& each) {
        return each.version.compare_release(clause.version);
    };
    if (op == Operator::less || op == Operator::less_equal ||
        (op == Operator::equal && !clause.wildcard)) {
        const auto is_above = [&](const Candidate& each) { return std::is_gt(order(each)); };
        candidates = {std::partition_point(candidates.begin(), candidates.end(), is_above),
                      candidates.end()};
    }
    if (op == Operator::greater || op == Operator::greater_equal || op == Operator::compatible ||
        op == Operator::equal) {
        const auto is_not_below = [&](const Candidate& each) { return std::is_gteq(order(each)); };
        candidates = {candidates.begin(),
                      std::partition_point(candidates.begin(), candidates.end(), is_not_below)};
    }
    return candidates;
}

} // namespace

std::span<const std::string> Dependency::extras() const {
    if (requirement) {
        return requirement->extras;
    }
    return spec && !is_constraint ? spec->extras : std::span<const std::string>();
}

bool Dependency::allows(std::size_t position) const {
    return std::binary_search(matches.begin(), matches.end(), position);
}

bool Dependency::overlaps(const Dependency& other) const {
    if (matches.size() > other.matches.size()) {
        return other.overlaps(*this);
    }
    return std::ranges::any_of(matches, [&](std::size_t at) { return other.allows(at); });
}

const Candidate* Dependency::best() const {
    const auto found =
        std::ranges::find_if(package->ranking, [this](std::size_t at) { return allows(at); });
    return found != package->ranking.end() ? &package->candidates[*found] : nullptr;
}

SourceLocation SourcePackage::location(const std::string& project) const {
    if (!url.empty()) {
        return SourceLocation::at(project, url, kind, source);
    }
    return {.name = PackageName::of_project(project),
            .source = SourceName(source),
            .file = listed.file->filename};
}

bool all_allow(const std::vector<const Dependency*>& dependencies, std::size_t position) {
    return std::ranges::all_of(dependencies, [&](auto* each) { return each->allows(position); });
}

bool Candidate::is_ready() const {
    return loaded && loaded_extras == package->extras.size();
}

bool Candidate::heeds(const std::string& project) const {
    return stand_in() == nullptr || contains(stand_in()->heeded, project);
}

const ListedFile* Candidate::metadata_wheel() const {
    if (const StandIn* own = stand_in()) {
        const bool needs_it = !package->extras.empty() || !own->heeded.empty();
        return own->wheel && needs_it ? &*own->wheel : nullptr;
    }
    return is_wheel() ? &wheel()->listed : nullptr;
}

bool Candidate::is_cheap_to_load() const {
    const ListedFile* listed = metadata_wheel();
    return listed != nullptr ? listed->index->has_cheap_metadata(*listed->file) : !is_source();
}

const std::vector<Rejection>& Package::rejections() const {
    if (list_rejections) {
        rejected = std::exchange(list_rejections, nullptr)();
    }
    return rejected;
}

std::string Candidate::version_text() const {
    if (!has_version()) {
        return "(any version)";
    }
    return record() != nullptr ? record()->version.str() : version.str();
}

Positions positions_meeting(const Package& project, const pypi::Requirement& requirement) {
    Candidates candidates = project.candidates;
    // One without a version meets any range. It counts as 0, and so stands among the last.
    const auto oldest = std::partition_point(candidates.begin(), candidates.end(), [](auto& each) {
        return each.version > pypi::Version();
    });
    if (requirement.url.empty() &&
        std::all_of(oldest, candidates.end(), std::mem_fn(&Candidate::has_version))) {
        for (const pypi::Specifier& clause : requirement.specifiers.clauses()) {
            candidates = within_bounds(candidates, clause);
        }
    }
    Positions found;
    for (const Candidate& each : candidates) {
        if (requirement.url.empty()
                ? !each.has_version() || requirement.specifiers.contains(each.version)
                : each.is_direct() &&
                      url_location(each.distribution()->url) == url_location(requirement.url)) {
            found.push_back(each.position);
        }
    }
    return found;
}

} // namespace lockstep::resolver
