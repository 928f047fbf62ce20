#include "interop/import/locks/poetry_walk.hpp"

#include "base/document/toml_value.hpp"
#include "base/lists.hpp"

#include <algorithm>
#include <map>

namespace lockstep::interop::locks {
namespace {

using ReachedEntries = std::map<std::size_t, std::set<std::string>>;

bool poetry_need_holds(const PoetryNeed& need, const pypi::MarkerEnvironment& environment,
                       const std::set<std::string>& extras) {
    return need.request.marker.holds_in_lock(environment, extras) &&
           (!need.is_optional ||
            std::ranges::find_first_of(need.extras, extras) != need.extras.end());
}

/// Gives each package the extras that the project and the other packages ask of it.
void add_needed_extras(const ForeignLock& lock, const pypi::MarkerEnvironment& environment,
                       const std::vector<const PoetryNeed*>& own, ReachedEntries& reached) {
    auto pending = transformed(reached, [](const auto& one) { return one.first; });
    const auto grant = [&](const PoetryNeed& need) {
        for (const std::size_t other : need.fitting) {
            for (const std::string& extra : need.request.extras) {
                if (reached.contains(other) && reached[other].insert(extra).second) {
                    pending.push_back(other);
                }
            }
        }
    };
    for (const PoetryNeed* need : own) {
        grant(*need);
    }
    while (!pending.empty()) {
        const std::size_t place = pending.back();
        pending.pop_back();
        for (const PoetryNeed& need : lock.entries[place].needs) {
            if (poetry_need_holds(need, environment, reached[place])) {
                grant(need);
            }
        }
    }
}

/// Follows dependencies as Poetry solves within an early lock: of several versions of a name, it
/// takes the newest that suits Python and every package that needs it.
class PoetryWalk {
public:
    PoetryWalk(const ForeignLock& lock, const pypi::MarkerEnvironment& environment)
        : lock_(lock), environment_(environment) {}

    ReachedEntries run(const std::vector<const PoetryNeed*>& own) {
        for (std::size_t i = 0; i < lock_.entries.size(); ++i) {
            if (!lock_.entries[i].marker.holds_in_lock(environment_)) {
                excluded_.insert(i);
            }
        }
        for (std::size_t known = std::string::npos; known != excluded_.size();) {
            known = excluded_.size();
            reached_.clear();
            pending_.assign(own.rbegin(), own.rend());
            while (!pending_.empty()) {
                const PoetryNeed& need = *pending_.back();
                pending_.pop_back();
                follow(need);
            }
        }
        return std::move(reached_);
    }

private:
    void follow(const PoetryNeed& need) {
        std::vector<std::size_t> open = need.fitting;
        std::erase_if(open, [&](std::size_t place) { return excluded_.contains(place); });
        if (open.empty()) {
            return;
        }
        for (std::size_t i = 0; i < lock_.entries.size(); ++i) {
            if (lock_.entries[i].name == need.request.name && !contains(open, i)) {
                excluded_.insert(i);
            }
        }
        const std::size_t newest = std::ranges::max(open, {}, [&](std::size_t place) {
            return pypi::Version::parse(lock_.entries[place].version);
        });
        const auto [visit, is_new] = reached_.try_emplace(newest);
        const std::size_t known = visit->second.size();
        visit->second.insert(need.request.extras.begin(), need.request.extras.end());
        if (is_new || visit->second.size() > known) {
            for (const PoetryNeed& next : lock_.entries[newest].needs) {
                if (poetry_need_holds(next, environment_, visit->second)) {
                    pending_.push_back(&next);
                }
            }
        }
    }

    const ForeignLock& lock_;
    const pypi::MarkerEnvironment& environment_;
    std::set<std::size_t> excluded_;
    std::vector<const PoetryNeed*> pending_;
    ReachedEntries reached_;
};

} // namespace

void select_poetry(const ForeignLock& lock, const pypi::MarkerEnvironment& environment,
                   const std::set<Part>& parts, Selection& selection) {
    if (!lock.project_needs) {
        throw input_error(Place{lock.file, 1},
                          "this poetry.lock does not say which of its packages the project needs",
                          {"before Poetry 2, only `[tool.poetry]` in pyproject.toml says so"},
                          "`lockstep import` reads that file if it lies beside the lock, and "
                          "Poetry 2's `poetry lock` writes a lock that stands alone");
    }
    std::set<std::string> extras;
    for (const Part& part : parts) {
        if (!part.is_group) {
            extras.insert(part.name);
        }
    }
    std::vector<const PoetryNeed*> own;
    ReachedEntries reached;
    for (const PoetryNeed& need : *lock.project_needs) {
        if ((!need.group.empty() && !parts.contains({"", need.group, true})) ||
            !poetry_need_holds(need, environment, extras)) {
            continue;
        }
        if (!need.is_request) {
            reached[need.fitting.front()];
        } else {
            own.push_back(&need);
            pypi::Requirement& request = selection.requests.emplace_back(need.request);
            request.marker = request.marker.mentions("extra") ? pypi::Marker() : request.marker;
        }
    }
    if (lock.lists_groups) {
        add_needed_extras(lock, environment, own, reached);
    } else {
        reached = PoetryWalk(lock, environment).run(own);
    }
    for (const auto& [place, used] : reached) {
        Chosen chosen{&lock.entries[place], nullptr, {used.begin(), used.end()}};
        for (const PoetryNeed& need : chosen.entry->needs) {
            if (poetry_need_holds(need, environment, used)) {
                chosen.requirements.push_back(need.request.name);
            }
        }
        selection.packages.push_back(std::move(chosen));
    }
}

} // namespace lockstep::interop::locks
