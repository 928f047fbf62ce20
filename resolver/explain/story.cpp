#include "resolver/explain/story.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "resolver/explain/changes.hpp"
#include "resolver/explain/threads.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::resolver {
namespace {

/// Of one link, the most ranges that get a line each.
constexpr std::size_t most_ranges_apart = 3;

/// Whether it only says that a stand-in needs its twin, which tells the user nothing.
bool is_need_of_twin(const Statement& statement) {
    return statement.candidate->stand_in() != nullptr && statement.edge->written == nullptr;
}

bool is_override(const Edge& edge, const TargetSpec& spec) {
    return std::ranges::any_of(spec.policy.overrides, [&](const pypi::Requirement& each) {
        return &each == edge.written;
    });
}

void add_lines(std::vector<std::string>& lines, const std::vector<std::string>& more) {
    for (const std::string& line : more) {
        add_once(lines, line);
    }
}

void add_words(Ending& ending, const NoCandidates& found) {
    add_lines(ending.words.causes, found.causes);
    if (ending.words.hint.empty()) {
        ending.words.hint = found.hint;
        ending.words.hint_kind = found.hint_kind;
    }
    ending.words.blames_python |= found.blames_python;
}

} // namespace

bool is_unmet(const Dependency* dependency) {
    return !dependency->is_constraint && dependency->matches.empty();
}

Story::Story(Graph& graph, const std::vector<Statement>& core) : rules_(graph.rules()) {
    std::vector<const Package*> packages;
    for (const Statement& statement : core) {
        add(statement);
        add_once(packages, statement.edge->dependency->package);
    }
    endings_ = transformed(packages, [&](const Package* each) { return ending_at(*each, graph); });
}

void Story::add(const Statement& statement) {
    const Package* from = statement.candidate->package;
    const Package* to = statement.edge->dependency->package;
    auto link = std::ranges::find_if(
        links_, [&](const Link& each) { return each.from == from && each.to == to; });
    if (link == links_.end()) {
        link = links_.insert(link, {from, to});
    }
    link->statements.push_back({statement.candidate, &edges_.emplace_back(*statement.edge)});
    add_once(link->dependencies, statement.edge->dependency);
}

/// Whether the core leaves the candidate in question: the requests and some dependency allow it.
bool Story::is_relevant(const Candidate& candidate) const {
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

Ending Story::ending_at(const Package& package, Graph& graph) const {
    std::vector<const Dependency*> asked;
    std::size_t askers = 0;
    const Dependency* unmet = nullptr;
    const Dependency* unmet_among_many = nullptr;
    for (const Link& link : links_) {
        if (link.to != &package) {
            continue;
        }
        const bool together = link.statements.size() > 1 &&
                              link.statements[0].candidate == link.statements[1].candidate;
        askers += is_need_of_twin(link.statements[0]) ? 0 : (together ? 2 : 1);
        if (const auto* found = first_where(link.dependencies, is_unmet)) {
            const bool is_rare = link.dependencies.size() > most_ranges_apart &&
                                 !std::ranges::all_of(link.dependencies, is_unmet);
            const Dependency*& first = is_rare ? unmet_among_many : unmet;
            first = first != nullptr ? first : *found;
        }
        asked.push_back(link.dependencies[0]);
    }
    // A clash says more than a build that the channel has lost.
    unmet = unmet == nullptr && askers < 2 ? unmet_among_many : unmet;
    Ending ending{&package};
    if (unmet != nullptr || package.is_virtual) {
        add_words(ending, explain_no_candidates(unmet != nullptr ? *unmet : *asked[0], graph));
    } else {
        if (askers > 1) {
            ending.is_contested = true;
            add_words(ending,
                      {{fmt::format("only one version of `{}` can be installed", package.name)}});
        }
        tell_alternatives(ending, asked, graph);
    }
    for (const Candidate& candidate : package.candidates) {
        if (!candidate.defect.empty() && is_relevant(candidate)) {
            add_words(ending, {{fmt::format("{} {} is faulty: {}", package.name,
                                            candidate.version_text(), candidate.defect)}});
        }
    }
    return ending;
}

/// Where the core rests on what a package lacks, or on conda's copy of it.
void Story::tell_alternatives(Ending& ending, const std::vector<const Dependency*>& asked,
                              Graph& graph) const {
    const Package& package = *ending.package;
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
        add_words(ending, explain_rejections(asked, graph));
    }
    for (const Package* twin : package.conda_twins) {
        if (std::ranges::any_of(links_, [&](const Link& link) {
                return link.to == twin && link.from != &package;
            })) {
            add_words(
                ending,
                {{fmt::format(
                    "conda's `{}` is the project `{}`, so no wheel of it can be installed as well",
                    twin->name, package.name)}});
        }
    }
}

/// `statements` are of one package, newest first.
std::string Story::tell_statements(const std::vector<Statement>& statements,
                                   const std::string& what) const {
    const Statement& newest = statements.front();
    const Package& package = *newest.candidate->package;
    std::vector<std::string> versions;
    std::set<const Candidate*> stating;
    for (auto statement = statements.rbegin(); statement != statements.rend(); ++statement) {
        add_once(versions, statement->candidate->version_text());
        stating.insert(statement->candidate);
    }
    const bool several = versions.size() > 1;
    const bool partly = std::ranges::any_of(package.candidates, [&](const Candidate& other) {
        return other.build() != nullptr && !stating.contains(&other) &&
               contains(versions, other.record()->version.str()) && is_relevant(other);
    });
    const std::string extra =
        newest.edge->extra.empty() ? "" : fmt::format("[{}]", newest.edge->extra);
    const std::string verb = newest.edge->dependency->is_constraint ? "allow" : "need";
    return fmt::format("{}{}{} {} {}{} {}{}", partly ? "some builds of " : "", package.name, extra,
                       version_span(versions), verb, several || partly ? "" : "s",
                       verb == "allow" ? "only " : "", what);
}

/// A line for each range that the link asks for, or one for all if there are over `most_ranges`.
Story::Lines Story::tell_link(const Link& link, std::size_t most_ranges) const {
    std::vector<Statement> statements = link.statements;
    std::erase_if(statements, [&](const Statement& each) {
        return link.from == nullptr || !is_relevant(*each.candidate) || is_need_of_twin(each);
    });
    std::ranges::stable_sort(statements, {}, [](auto& each) { return each.candidate->position; });
    std::vector<const Dependency*> ranges;
    for (const Statement& statement : statements) {
        add_once(ranges, statement.edge->dependency);
    }
    if (ranges.size() > most_ranges) {
        if (std::ranges::none_of(ranges, [](auto* each) { return each->matches.empty(); })) {
            std::ranges::stable_sort(ranges, {}, [](auto* each) { return each->matches.back(); });
        }
        return {tell_statements(statements, fmt::format("a matching `{}`, from `{}` to `{}`",
                                                        link.to->name, shown_text(*ranges.back()),
                                                        shown_text(*ranges.front())))};
    }
    return transformed(ranges, [&](const Dependency* range) {
        std::vector<Statement> part = statements;
        std::erase_if(part, [&](const Statement& each) { return each.edge->dependency != range; });
        const char* origin =
            is_override(*part.front().edge, rules_.spec()) ? ", as `overrides` has it" : "";
        return tell_statements(part, fmt::format("`{}`{}", shown_text(*range), origin));
    });
}

Story::Lines Story::tell_links(const std::vector<const Link*>& links,
                               std::size_t most_ranges) const {
    Lines lines;
    for (const Link* link : sort_unique(links)) {
        add_lines(lines, tell_link(*link, most_ranges));
    }
    return lines;
}

std::vector<std::string> Story::sentences(std::size_t room) const {
    const auto all = transformed(links_, [](const Link& link) { return &link; });
    for (const std::size_t most_ranges : {most_ranges_apart, std::size_t{1}}) {
        Lines lines = tell_links(all, most_ranges);
        for (const Ending& ending : endings_) {
            add_lines(lines, ending.words.causes);
        }
        if (lines.size() <= room) {
            return lines;
        }
    }
    return abridged(room);
}

Story::Lines Story::abridged(std::size_t room) const {
    const std::vector<StoryThread> threads = threads_of(*this);
    std::vector<const Link*> told;
    Lines chains;
    Lines ends;
    Lines untold;
    room -= threads.size() > 1 ? 1 : 0;
    for (const StoryThread& thread : threads) {
        std::vector<const Link*> more = told;
        append_all(more, thread.links);
        const Lines& last_words = thread.ending->words.causes;
        const bool is_next = untold.empty() && thread.is_plain;
        Lines lines = told.empty() || is_next ? tell_links(more, 1) : Lines();
        if (told.empty() || (is_next && lines.size() + ends.size() + last_words.size() <= room)) {
            told = std::move(more);
            chains = std::move(lines);
            add_lines(ends, last_words);
        } else {
            untold.push_back(thread.ending->package->name);
        }
    }
    // A single thread may be too long. Its first and last links say the most.
    ends.resize(std::min(ends.size(), std::max(room / 2, room - std::min(room, chains.size()))));
    if (const std::size_t left = room - ends.size(); chains.size() > left) {
        const std::size_t hidden = chains.size() - left + 1;
        const auto gap = chains.begin() + static_cast<std::ptrdiff_t>(left / 2);
        *gap = fmt::format("({} of that kind left out)", count_of(hidden, "line"));
        chains.erase(gap + 1, gap + static_cast<std::ptrdiff_t>(hidden));
    }
    append_all(chains, ends);
    if (!untold.empty()) {
        chains.push_back("the other choices fail because of " +
                         list_first_in_words(each_in_backticks(untold), 4));
    }
    return chains;
}

} // namespace lockstep::resolver
