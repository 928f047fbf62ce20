#include "resolver/explain/threads.hpp"

#include "base/lists.hpp"

namespace lockstep::resolver {
namespace {

template <typename List, typename Test>
double share_where(const List& list, const Test& test) {
    return static_cast<double>(std::ranges::count_if(list, test)) /
           static_cast<double>(list.size());
}

/// How often a statement of the one link rules out a statement of the other.
double share_of_clashes(const Link& one, const Link& other) {
    double sum = 0;
    for (const Dependency* first : one.dependencies) {
        sum += share_where(other.dependencies, [&](const Dependency* second) {
            return !(first->is_constraint && second->is_constraint) && !first->overlaps(*second);
        });
    }
    return sum / static_cast<double>(one.dependencies.size());
}

class Chains {
public:
    explicit Chains(const std::vector<Link>& links) : links_(links) {
        for (const Link& link : links) {
            std::size_t& most = most_statements_[link.from];
            most = std::max(most, link.statements.size());
        }
        for (const Link& link : links) {
            const bool brings_in = !link.dependencies[0]->is_constraint;
            if (brings_in && !first_links_.contains(link.to) &&
                (link.from == nullptr || first_links_.contains(link.from))) {
                first_links_[link.to] = &link;
            }
        }
    }

    StoryThread thread_to(const Ending& ending) const {
        StoryThread best{.ending = &ending, .share = -1};
        const auto consider = [&](const Link& one, const Link& other, double failing) {
            const double share = failing * share_of(one) * (&one == &other ? 1 : share_of(other));
            if (std::pair(failing == 1, share) > std::pair(best.is_plain, best.share)) {
                best = {&ending, chain_to(one), failing == 1, share};
                append_all(best.links, chain_to(other));
            }
        };
        std::vector<const Link*> incoming;
        for (const Link& link : links_) {
            if (link.to != ending.package) {
                continue;
            }
            for (const Link* earlier : incoming) {
                consider(*earlier, link, share_of_clashes(*earlier, link));
            }
            consider(link, link, share_where(link.dependencies, is_unmet));
            incoming.push_back(&link);
        }
        return best;
    }

private:
    /// The link, and those that lead to it from the requests by the shortest way.
    std::vector<const Link*> chain_to(const Link& last) const {
        std::vector<const Link*> chain{&last};
        while (const Link* const* before = find_in(first_links_, chain.back()->from)) {
            chain.push_back(*before);
        }
        return chain;
    }

    /// Of the builds that the requests may take, those that come to the link's statements.
    double share_of(const Link& last) const {
        double share = 1;
        for (const Link* link : chain_to(last)) {
            if (link->from != nullptr) {
                share *= static_cast<double>(link->statements.size()) /
                         static_cast<double>(most_statements_.at(link->from));
            }
        }
        return share;
    }

    const std::vector<Link>& links_;
    std::map<const Package*, std::size_t> most_statements_; ///< by the package that states them
    std::map<const Package*, const Link*> first_links_;     ///< by the package that they lead to
};

} // namespace

std::vector<StoryThread> threads_of(const Story& story) {
    const Chains chains(story.links());
    std::vector<StoryThread> threads;
    for (const Ending& ending : story.endings()) {
        if (!ending.words.causes.empty()) {
            threads.push_back(chains.thread_to(ending));
        }
    }
    std::ranges::stable_sort(threads, std::greater<>(), [](const StoryThread& each) {
        return std::pair(each.is_plain, each.share);
    });
    return threads;
}

} // namespace lockstep::resolver
