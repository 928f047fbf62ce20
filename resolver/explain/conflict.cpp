#include "resolver/explain/conflict.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "resolver/explain/conflict_core.hpp"
#include "resolver/explain/no_candidates.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <utility>

namespace lockstep::resolver {
namespace {

constexpr std::size_t most_lines = 10; ///< with the one that lists the requests
constexpr std::size_t most_ranges = 3;

/// A dependency's text, without the login in its URL.
std::string shown(const Dependency& dependency) {
    const std::string& url = dependency.requirement ? dependency.requirement->url : std::string();
    return replace_all(dependency.text, url, without_credentials(url));
}

/// Whether it only says that a stand-in needs its twin, which tells the user nothing.
bool is_need_of_twin(const Statement& statement) {
    return statement.candidate->stand_in() != nullptr && statement.edge->written == nullptr;
}

/// What the versions of one package say of another.
struct Link {
    const Package* from = nullptr;
    const Package* to = nullptr;
    std::vector<Statement> statements; ///< newest candidate first
    std::vector<const Dependency*> dependencies;
};

class Narrator {
public:
    explicit Narrator(Graph& graph) : graph_(graph) {
        for (const Statement& statement : conflict_core(graph)) {
            add(statement);
        }
    }

    Conflict tell() {
        list_requests();
        for (const Link& link : links_) {
            if (link.from != nullptr) {
                tell_link(link);
            }
        }
        std::vector<std::string> chain = std::exchange(conflict_.causes, {});
        for (const Package* package : packages_) {
            tell_package(*package);
            conflict_.packages.insert(package->name);
        }
        // The ends of the chains say the most, so it is the middle that gives way.
        conflict_.causes.resize(std::min(conflict_.causes.size(), most_lines / 2));
        if (const std::size_t room = most_lines - 1 - conflict_.causes.size();
            chain.size() > room) {
            const std::size_t hidden = chain.size() - room + 1;
            chain.resize(room - 1);
            chain.push_back(
                fmt::format("({} of that kind left out)", count_of(hidden, "more line")));
        }
        conflict_.causes.insert(conflict_.causes.begin(), chain.begin(), chain.end());
        if (conflict_.hint.empty()) {
            conflict_.hint = fmt::format("loosen or remove {} in {}",
                                         list_in_words(each_in_backticks(conflict_.requests), "or"),
                                         graph_.rules().spec().manifest.name);
            conflict_.hint_kind = HintKind::loosen_requests;
        }
        return std::move(conflict_);
    }

private:
    /// Whether the core leaves the candidate in question: the requests and some dependency allow
    /// it.
    bool is_relevant(const Candidate& candidate) const {
        bool wanted = false;
        for (const Link& link : links_) {
            const auto allows = [&](const Dependency* dependency) {
                return !dependency->is_constraint && dependency->allows(candidate.position);
            };
            if (link.to == candidate.package) {
                if (link.from == nullptr && !std::ranges::all_of(link.dependencies, allows)) {
                    return false;
                }
                wanted = wanted || std::ranges::any_of(link.dependencies, allows);
            }
        }
        return wanted;
    }

    void add(const Statement& statement) {
        const Package* from = statement.candidate->package;
        const Package* to = statement.edge->dependency->package;
        auto link = std::ranges::find_if(
            links_, [&](const Link& each) { return each.from == from && each.to == to; });
        if (link == links_.end()) {
            link = links_.insert(link, {from, to});
        }
        link->statements.push_back(statement);
        add_once(link->dependencies, statement.edge->dependency);
        add_once(packages_, to);
    }

    void say(const NoCandidates& found) {
        for (const std::string& cause : found.causes) {
            add_once(conflict_.causes, cause);
        }
        if (conflict_.hint.empty()) {
            conflict_.hint = found.hint;
            conflict_.hint_kind = found.hint_kind;
        }
    }

    void list_requests() {
        for (const Link& link : links_) {
            if (link.from == nullptr && (!link.to->is_virtual || links_.size() == 1)) {
                for (const Dependency* dependency : link.dependencies) {
                    add_once(conflict_.requests, shown(*dependency));
                }
            }
        }
    }

    /// `statements` are of one package, newest first.
    void tell_statements(const std::vector<Statement>& statements, const std::string& what) {
        const Statement& newest = statements.front();
        const Package& package = *newest.candidate->package;
        std::vector<std::string> versions;
        std::set<const Candidate*> stating;
        for (auto statement = statements.rbegin(); statement != statements.rend(); ++statement) {
            versions.push_back(statement->candidate->version_text());
            stating.insert(statement->candidate);
        }
        const bool several = versions.front() != versions.back();
        const bool partly = std::ranges::any_of(package.candidates, [&](const Candidate& other) {
            return other.build() != nullptr && !stating.contains(&other) && is_relevant(other) &&
                   contains(versions, other.version_text());
        });
        const std::string extra =
            newest.edge->extra.empty() ? "" : fmt::format("[{}]", newest.edge->extra);
        const std::string verb = newest.edge->dependency->is_constraint ? "allow" : "need";
        add_once(conflict_.causes,
                 fmt::format("{}{}{} {} {}{} {}{}", partly ? "some builds of " : "", package.name,
                             extra, version_span(versions), verb, several || partly ? "" : "s",
                             verb == "allow" ? "only " : "", what));
    }

    void tell_link(const Link& link) {
        std::vector<Statement> statements = link.statements;
        std::erase_if(statements, [&](const Statement& each) {
            return !is_relevant(*each.candidate) || is_need_of_twin(each);
        });
        std::ranges::stable_sort(statements, {},
                                 [](auto& each) { return each.candidate->position; });
        std::vector<const Dependency*> ranges;
        for (const Statement& statement : statements) {
            add_once(ranges, statement.edge->dependency);
        }
        if (ranges.size() > most_ranges) {
            if (std::ranges::none_of(
                    ranges, [](const Dependency* each) { return each->matches.empty(); })) {
                std::ranges::stable_sort(ranges, {},
                                         [](auto* each) { return each->matches.back(); });
            }
            tell_statements(statements,
                            fmt::format("a matching `{}`, from `{}` to `{}`", link.to->name,
                                        shown(*ranges.back()), shown(*ranges.front())));
            return;
        }
        for (const Dependency* range : ranges) {
            std::vector<Statement> part = statements;
            std::erase_if(part,
                          [&](const Statement& each) { return each.edge->dependency != range; });
            const char* origin = is_override(*part.front().edge) ? ", as `overrides` has it" : "";
            tell_statements(part, fmt::format("`{}`{}", shown(*range), origin));
        }
    }

    bool is_override(const Edge& edge) const {
        const auto& overrides = graph_.rules().spec().policy.overrides;
        return std::ranges::any_of(
            overrides, [&](const pypi::Requirement& each) { return &each == edge.written; });
    }

    /// Why the package cannot give what is asked of it.
    void tell_package(const Package& package) {
        std::vector<const Dependency*> asked;
        std::size_t askers = 0;
        const Dependency* unmet = nullptr;
        for (const Link& link : links_) {
            if (link.to != &package) {
                continue;
            }
            const bool together = link.statements.size() > 1 &&
                                  link.statements[0].candidate == link.statements[1].candidate;
            askers += is_need_of_twin(link.statements[0]) ? 0 : (together ? 2 : 1);
            for (const Dependency* dependency : link.dependencies) {
                if (unmet == nullptr && !dependency->is_constraint && dependency->matches.empty()) {
                    unmet = dependency;
                }
            }
            asked.push_back(link.dependencies[0]);
        }
        if (unmet != nullptr || package.is_virtual) {
            say(explain_no_candidates(unmet != nullptr ? *unmet : *asked[0], graph_));
        } else {
            if (askers > 1) {
                conflict_.contested.insert(package.name);
                say({{fmt::format("only one version of `{}` can be installed", package.name)}});
            }
            tell_alternatives(package, asked);
        }
        for (const Candidate& candidate : package.candidates) {
            if (!candidate.defect.empty() && is_relevant(candidate)) {
                say({{fmt::format("{} {} is faulty: {}", package.name, candidate.version_text(),
                                  candidate.defect)}});
            }
        }
    }

    /// Where the core rests on what a package lacks, or on conda's copy of it.
    void tell_alternatives(const Package& package, const std::vector<const Dependency*>& asked) {
        const auto limits = [](const Dependency* dependency) {
            return dependency->spec
                       ? !dependency->spec->version.is_any()
                       : dependency->requirement && !dependency->requirement->specifiers.empty();
        };
        const auto fits = [&](const Candidate& each) {
            return each.stand_in() == nullptr && all_allow(asked, each.position);
        };
        if (std::ranges::none_of(package.candidates, fits) &&
            (asked.size() == 1 || std::ranges::any_of(asked, limits))) {
            say(explain_rejections(asked, graph_));
        }
        for (const Package* twin : package.conda_twins) {
            if (std::ranges::any_of(links_, [&](const Link& link) {
                    return link.to == twin && link.from != &package;
                })) {
                say({{fmt::format(
                    "conda's `{}` is the project `{}`, so no wheel of it can be installed as well",
                    twin->name, package.name)}});
            }
        }
    }

    Graph& graph_;
    std::vector<Link> links_;
    std::vector<const Package*> packages_;
    Conflict conflict_;
};

/// A build that was never loaded seems to need nothing, so a bystander that happens to exclude it
/// would be blamed. Conda's builds cost no request to load.
void load_limited_requests(Graph& graph) {
    std::vector<Candidate*> builds;
    for (const Edge& edge : graph.root().edges) {
        const Dependency& request = *edge.dependency;
        if (request.spec && !request.spec->version.is_any() && !request.package->is_virtual) {
            for (const std::size_t position : request.matches) {
                builds.push_back(&request.package->candidates[position]);
            }
        }
    }
    graph.load(builds);
}

} // namespace

Conflict explain_conflict(Graph& graph) {
    load_limited_requests(graph);
    return Narrator(graph).tell();
}

} // namespace lockstep::resolver
