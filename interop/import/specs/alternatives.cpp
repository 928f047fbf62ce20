#include "interop/import/specs/alternatives.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::interop {
namespace {

using ClauseKind = pypi::Specifier::Operator;

constexpr std::size_t most_excluded_series = 50;

/// A place between two versions, or beyond all of them.
struct VersionCut {
    int beyond = 0; ///< -1 for below all, 1 for above all
    pypi::Version version{};
    bool is_above = false; ///< whether it lies just above `version`, or just below
    std::weak_ordering operator<=>(const VersionCut&) const = default;
    bool operator==(const VersionCut&) const = default;
};

struct VersionStretch {
    VersionCut from{-1};
    VersionCut to{1};
    const pypi::SpecifierSet* written = nullptr;
};

/// The first `count` numbers of a version, and then `last`.
std::string series_text(const pypi::Version& version, std::size_t count, std::uint64_t last) {
    std::string text;
    for (std::size_t i = 0; i < count; ++i) {
        text += fmt::format("{}.", version.number(i));
    }
    return text + std::to_string(last);
}

/// Below the series that follows the one of the first `count` numbers.
VersionCut end_of_series(const pypi::Version& version, std::size_t count) {
    return {0,
            pypi::Version::parse(series_text(version, count - 1, version.number(count - 1) + 1))};
}

VersionStretch stretch_of(const pypi::SpecifierSet& range) {
    VersionStretch stretch{.written = &range};
    for (const pypi::Specifier& clause : range.clauses()) {
        const pypi::Version& version = clause.version;
        const ClauseKind kind = clause.op;
        if (kind == ClauseKind::not_equal) {
            continue;
        }
        if (kind != ClauseKind::less && kind != ClauseKind::less_equal) {
            stretch.from =
                std::max(stretch.from, VersionCut{0, version, kind == ClauseKind::greater});
        }
        if (clause.wildcard || kind == ClauseKind::compatible) {
            stretch.to =
                std::min(stretch.to, end_of_series(version, version.release_size() -
                                                                (clause.wildcard ? 0 : 1)));
        } else if (kind != ClauseKind::greater && kind != ClauseKind::greater_equal) {
            stretch.to = std::min(stretch.to, VersionCut{0, version, kind != ClauseKind::less});
        }
    }
    return stretch;
}

bool is_plain_release(const pypi::Version& version) {
    return version.str().find_first_not_of("0123456789.") == std::string::npos;
}

/// Adds clauses that rule out just what lies between two cuts. Gives false if there are none.
bool exclude_gap(const VersionCut& from, const VersionCut& to, std::vector<std::string>& clauses) {
    const pypi::Version& low = from.version;
    const pypi::Version& high = to.version;
    if (low == high) {
        clauses.push_back("!=" + low.str());
        return true;
    }
    std::size_t depth = low.release_size();
    while (depth > 1 && low.number(depth - 1) == 0) {
        --depth;
    }
    bool is_finite =
        !from.is_above && !to.is_above && is_plain_release(low) && is_plain_release(high);
    for (std::size_t i = 0; i + 1 < depth; ++i) {
        is_finite = is_finite && low.number(i) == high.number(i);
    }
    for (std::size_t i = depth - 1; is_finite && i < high.release_size(); ++i) {
        for (std::uint64_t number = low.number(i); is_finite && number < high.number(i); ++number) {
            clauses.push_back("!=" + series_text(high, i, number) + ".*");
            is_finite = clauses.size() <= most_excluded_series;
        }
    }
    return is_finite;
}

/// Adds each `!=` that no other alternative makes up for. Gives false if one does so in part.
bool keep_exclusions(const std::vector<pypi::SpecifierSet>& alternatives,
                     std::vector<std::string>& clauses) {
    for (const pypi::SpecifierSet& range : alternatives) {
        for (const pypi::Specifier& clause : range.clauses()) {
            const auto allows = [&](const auto& other) { return other.contains(clause.version); };
            if (clause.op != ClauseKind::not_equal) {
                continue;
            }
            if (std::ranges::none_of(alternatives, allows)) {
                add_once(clauses, clause.str());
            } else if (clause.wildcard) {
                return false;
            }
        }
    }
    return true;
}

} // namespace

JoinedRanges join_alternatives(const std::vector<pypi::SpecifierSet>& alternatives) {
    if (alternatives.size() == 1) {
        return {alternatives.front()};
    }
    std::vector<VersionStretch> stretches = transformed(alternatives, stretch_of);
    std::ranges::stable_sort(stretches,
                             [](const auto& a, const auto& b) { return a.from < b.from; });
    const VersionCut from = stretches.front().from;
    VersionCut to = stretches.front().to;
    std::vector<std::string> clauses;
    bool is_whole = keep_exclusions(alternatives, clauses);
    for (std::size_t i = 1; i < stretches.size(); ++i) {
        is_whole =
            is_whole && (stretches[i].from <= to || exclude_gap(to, stretches[i].from, clauses));
        to = std::max(to, stretches[i].to);
    }
    if (!is_whole) {
        return {*stretches.back().written, false};
    }
    if (from.beyond == 0) {
        clauses.push_back((from.is_above ? ">" : ">=") + from.version.str());
    }
    if (to.beyond == 0) {
        clauses.push_back((to.is_above ? "<=" : "<") + to.version.str());
    }
    return {pypi::SpecifierSet::parse(join(clauses, ","))};
}

} // namespace lockstep::interop
