#include "interop/import/locks/uv_walk.hpp"
#include "base/lists.hpp"

#include <fmt/format.h>

namespace lockstep::interop::locks {
namespace {

/// The made-up extra by which uv's markers ask whether one of several conflicting parts is chosen.
std::string conflict_extra(const Part& part) {
    return fmt::format("{}-{}-{}-{}", part.is_group ? "group" : "extra", part.package.size(),
                       part.package, part.name);
}

class UvWalk {
public:
    UvWalk(const ForeignLock& lock, const pypi::MarkerEnvironment& environment,
           const std::set<Part>& parts)
        : lock_(lock), environment_(environment), parts_(parts) {
        for (const Part& part : parts) {
            switches_.insert(conflict_extra(part));
        }
    }

    /// A dependency may choose a conflicting extra, which changes what the markers say.
    void run() {
        for (std::size_t known = 0; walk(), known != switches_.size();) {
            known = switches_.size();
        }
    }

    void fill(Selection& selection) const {
        for (const auto& [place, extras] : reached_) {
            const LockEntry& entry = lock_.entries[place];
            const bool is_root = contains(lock_.roots, place);
            if (is_root) {
                add_requests(entry, extras, selection.requests);
            }
            if (entry.kind != LockEntry::Kind::project) {
                selection.packages.push_back({&entry, nullptr, {extras.begin(), extras.end()}});
                selection.packages.back().requirements =
                    is_root ? std::vector<std::string>{} : requirements(entry, extras);
            }
        }
    }

private:
    bool holds(const UvEdge& edge) const {
        return edge.marker.holds_in_lock(environment_, switches_);
    }

    void queue(const std::vector<UvEdge>& edges) {
        for (const UvEdge& edge : edges) {
            if (holds(edge)) {
                pending_.push_back(edge);
            }
        }
    }

    void start_at(std::size_t root) {
        const LockEntry& project = lock_.entries[root];
        UvEdge start{root};
        for (const Part& part : parts_) {
            if (part.package == project.name && part.is_group) {
                queue(project.links.groups.at(part.name));
            } else if (part.package == project.name) {
                start.extras.push_back(part.name);
            }
        }
        pending_.push_back(std::move(start));
    }

    void walk() {
        reached_.clear();
        for (const std::size_t root : lock_.roots) {
            start_at(root);
        }
        while (!pending_.empty()) {
            const UvEdge edge = std::move(pending_.back());
            pending_.pop_back();
            const LockEntry& entry = lock_.entries[edge.entry];
            const auto [visit, is_new] = reached_.try_emplace(edge.entry);
            if (is_new) {
                queue(entry.links.always);
            }
            for (const std::string& extra : edge.extras) {
                const auto edges = entry.links.extras.find(extra);
                if (visit->second.insert(extra).second && edges != entry.links.extras.end()) {
                    queue(edges->second);
                    switches_.insert(conflict_extra({entry.name, extra}));
                }
            }
        }
    }

    std::vector<std::string> requirements(const LockEntry& entry,
                                          const std::set<std::string>& extras) const {
        std::vector<std::string> texts;
        const auto add = [&](const std::vector<UvEdge>& edges, const std::string& extra) {
            for (const UvEdge& edge : edges) {
                const pypi::Marker marker = !extra.empty()
                                                ? pypi::Marker::parse("extra == '" + extra + "'")
                                            : edge.marker.mentions("extra") ? pypi::Marker()
                                                                            : edge.marker;
                if (holds(edge)) {
                    texts.push_back(pypi::Requirement{.name = lock_.entries[edge.entry].name,
                                                      .extras = edge.extras,
                                                      .marker = marker}
                                        .str());
                }
            }
        };
        add(entry.links.always, "");
        for (const auto& [extra, edges] : entry.links.extras) {
            if (extras.contains(extra)) {
                add(edges, extra);
            }
        }
        return texts;
    }

    bool is_wanted(const LockEntry& project, const UvDeclared& declared,
                   const std::set<std::string>& extras) const {
        return (declared.group.empty() || parts_.contains({project.name, declared.group, true})) &&
               declared.requirement.marker.holds_with_any(environment_, extras);
    }

    /// A project may ask for its own extras, as in `all = ["project[a,b]"]`.
    void add_requests(const LockEntry& project, std::set<std::string> extras,
                      std::vector<pypi::Requirement>& requests) const {
        for (bool has_grown = true; has_grown;) {
            const std::size_t known = extras.size();
            for (const UvDeclared& declared : project.links.declared) {
                const pypi::Requirement& own = declared.requirement;
                if (own.name == project.name && is_wanted(project, declared, extras)) {
                    extras.insert(own.extras.begin(), own.extras.end());
                }
            }
            has_grown = extras.size() > known;
        }
        for (const UvDeclared& declared : project.links.declared) {
            pypi::Requirement request = declared.requirement;
            if (request.name != project.name && is_wanted(project, declared, extras)) {
                request.marker = request.marker.mentions("extra") ? pypi::Marker() : request.marker;
                requests.push_back(std::move(request));
            }
        }
    }

    const ForeignLock& lock_;
    const pypi::MarkerEnvironment& environment_;
    const std::set<Part>& parts_;
    std::set<std::string> switches_;
    std::vector<UvEdge> pending_;
    std::map<std::size_t, std::set<std::string>> reached_; ///< entries, with their extras in use
};

} // namespace

void walk_uv(const ForeignLock& lock, const pypi::MarkerEnvironment& environment,
             const std::set<Part>& parts, Selection& selection) {
    UvWalk walk(lock, environment, parts);
    walk.run();
    walk.fill(selection);
}

} // namespace lockstep::interop::locks
