#include "compare/diff/one_sided.hpp"

#include "lockfiles/spec/site.hpp"
#include "platforms/acceptance.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <set>

namespace lockstep::diff {
namespace {

/// How far extras that switch on further extras are followed; they may form a cycle.
constexpr int deepest_extra = 8;

bool holds(const Need& need, const Circumstances& machine, const Circumstances& interpreter) {
    const auto environment =
        marker_environment(machine.side().target.spec.facts, interpreter.python().value());
    return need.requirement.value().marker.holds_with_any(
        environment, need.by != nullptr ? need.by->extras : std::vector<std::string>());
}

std::optional<Reason> false_marker(const Need& need, const Viewpoint& view) {
    if (!need.requirement || !view.here.python() || !view.there.python() ||
        holds(need, view.there, view.there)) {
        return std::nullopt;
    }
    const std::string detail =
        fmt::format("{} only where `{}`",
                    need.by == nullptr ? "requested" : "required by " + need.by->name.str(),
                    need.requirement->marker.str());
    const bool by_python = !holds(need, view.here, view.there);
    const bool by_platform = !holds(need, view.there, view.here);
    Reason reason;
    if (by_python || !by_platform) {
        reason.add({Factor::python, detail});
    }
    if (by_platform || !by_python) {
        reason.add({Factor::platform, detail});
    }
    return reason;
}

std::optional<std::size_t> change_of(const LockedPackage& package, const Viewpoint& view) {
    const bool is_old = &view.here.side() == &view.comparison.old_side;
    const auto& changes = view.comparison.changes;
    for (std::size_t i = 0; i < changes.size(); ++i) {
        const auto& own = is_old ? changes[i].old_package : changes[i].new_package;
        if (own && own->name == package.name && own->kind() == package.kind()) {
            return i;
        }
    }
    return std::nullopt;
}

bool leads_to(std::optional<std::size_t> place, const Change& change, const Comparison& sides) {
    for (; place; place = sides.changes[*place].follows) {
        if (&sides.changes[*place] == &change) {
            return true;
        }
    }
    return false;
}

/// Whether the other side states the same request, though its marker may be false there.
bool is_requested_there(const Need& need, const Viewpoint& view) {
    const TargetSpec& spec = view.there.side().target.spec;
    if (!need.requirement) {
        return std::ranges::any_of(spec.requests.conda,
                                   [&](const auto& other) { return other.str() == need.text(); });
    }
    const auto has = [text = need.requirement->str()](const std::vector<pypi::Requirement>& list) {
        return std::ranges::any_of(list, [&](const auto& other) { return other.str() == text; });
    };
    return need.is_constraint ? has(spec.policy.constraints) || has(spec.policy.overrides)
                              : has(spec.requests.pypi);
}

/// Whether the other side may ask for the project under the same marker, whatever the versions.
bool may_share_marker(const Need& need, const Snapshot& other) {
    if (!need.requirement || need.requirement->marker.empty()) {
        return false;
    }
    const auto is_alike = [&own = *need.requirement](const pypi::Requirement& request) {
        return request.name == own.name && request.marker.str() == own.marker.str();
    };
    const auto& requests = other.target.spec.requests.pypi;
    return !other.has_settings() || std::ranges::any_of(requests, is_alike);
}

std::optional<Reason> lapse_of_request(const Need& need, const Viewpoint& view) {
    if (is_requested_there(need, view)) {
        return false_marker(need, view);
    }
    if (may_share_marker(need, view.there.side())) {
        // On a machine that is not recorded, the marker may or may not hold.
        if (auto reason = false_marker(need, view); reason || !view.there.python()) {
            return reason;
        }
    }
    return Reason{{{Factor::request,
                    fmt::format("only `{}` asks for `{}`", view.here.side().label, need.text())}}};
}

/// Follows a requirement that only an extra has to whoever asks for that extra.
std::optional<Reason> unused_extra(const Need& need, const Viewpoint& view, const Change& change,
                                   int depth) {
    if (!need.requirement || depth == deepest_extra) {
        return std::nullopt;
    }
    const auto extras = need.requirement->marker.extras();
    for (const Need* user : view.here.needs(*need.by)) {
        if (user->requirement &&
            std::ranges::find_first_of(extras, user->requirement->extras) != extras.end()) {
            if (auto reason = why_only_here(*user, view, change, depth + 1)) {
                return reason;
            }
        }
    }
    return std::nullopt;
}

/// How many packages that only this side has lie between a need and the rest, at the least.
/// The count stops at `enough`.
std::size_t distance(const Need& need, const Viewpoint& view, std::size_t enough) {
    std::set<const LockedPackage*> seen{need.by};
    std::vector<const LockedPackage*> level{need.by};
    for (std::size_t steps = 0; !level.empty(); ++steps) {
        std::vector<const LockedPackage*> above;
        for (const LockedPackage* package : level) {
            if (package == nullptr || steps == enough ||
                counterpart(view.there.side().target, *package) != nullptr) {
                return steps;
            }
            for (const Need* next : view.here.needs(*package)) {
                if (!next->is_constraint && seen.insert(next->by).second) {
                    above.push_back(next->by);
                }
            }
        }
        level = std::move(above);
    }
    return seen.size();
}

} // namespace

std::optional<Reason> why_only_here(const Need& need, const Viewpoint& view, const Change& change,
                                    int depth) {
    if (need.by == nullptr) {
        return lapse_of_request(need, view);
    }
    const LockedPackage* twin = counterpart(view.there.side().target, *need.by);
    if (twin != nullptr && std::is_eq(twin->version.compare(need.by->version))) {
        if (auto reason = false_marker(need, view)) {
            return reason;
        }
        if (twin->extras != need.by->extras) {
            if (auto reason = unused_extra(need, view, change, depth)) {
                return reason;
            }
        }
    }
    const auto parent = change_of(*need.by, view);
    if (!parent || leads_to(parent, change, view.comparison)) {
        return std::nullopt;
    }
    return Reason{{{Factor::dependency,
                    fmt::format("{} {} needs `{}`", need.by->name, need.by->version, need.text())}},
                  parent};
}

std::optional<Reason> why_installed(const Change& change, const Viewpoint& view) {
    const LockedPackage& package = change.package();
    const Snapshot& side = view.here.side();
    if (package.is_conda() && package.name == "python" && side.has_settings() &&
        view.there.side().target.spec.interpreter == Interpreter::system) {
        return Reason{
            {{Factor::python, "`" + view.there.side().label + "` uses the system's Python"}}};
    }
    if (const ProvidedPackage* provided =
            find_provided(view.there.side().target.spec, package.name.str());
        provided != nullptr && package.is_conda()) {
        return Reason{
            {{Factor::request, fmt::format("`{}` takes {} from the site", view.there.side().label,
                                           provided_title(*provided))}}};
    }
    const std::size_t unlimited = side.target.packages.size();
    std::optional<Reason> best;
    std::pair<bool, std::size_t> best_rank;
    for (const Need* need : view.here.needs(package)) {
        auto reason = need->is_constraint ? std::nullopt : why_only_here(*need, view, change);
        if (!reason) {
            continue;
        }
        const std::pair rank(reason->follows.has_value(),
                             distance(*need, view,
                                      best && best_rank.first == reason->follows.has_value()
                                          ? best_rank.second
                                          : unlimited));
        if (!best || rank < best_rank) {
            best = std::move(reason);
            best_rank = rank;
        }
    }
    return best;
}

} // namespace lockstep::diff
