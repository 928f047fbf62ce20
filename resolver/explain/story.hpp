#pragma once

#include "resolver/explain/conflict_core.hpp"
#include "resolver/explain/no_candidates.hpp"

#include <deque>

namespace lockstep::resolver {

/// Whether it needs a package, and no candidate will do.
bool is_unmet(const Dependency* dependency);

/// What the candidates of one package say of another.
struct Link {
    const Package* from = nullptr; ///< null for the requests
    const Package* to = nullptr;
    std::vector<Statement> statements{};
    std::vector<const Dependency*> dependencies{};
};

/// Why a package cannot give what is asked of it.
struct Ending {
    const Package* package = nullptr;
    NoCandidates words{};
    bool is_contested = false; ///< whether it is wanted at different versions
};

/// The core of a conflict in words: chains of links from the requests to the endings.
class Story {
public:
    Story(Graph& graph, const std::vector<Statement>& core);
    Story(const Story&) = delete;
    Story& operator=(const Story&) = delete;

    /// Nearest the requests first.
    const std::vector<Link>& links() const { return links_; }
    /// One for each package that a link leads to. Those in mid-chain have no words.
    const std::vector<Ending>& endings() const { return endings_; }

    /// At most `room` sentences, which must be 4 or more. If the whole story takes more, they
    /// follow the chains that rule out the most builds, and name the other endings.
    std::vector<std::string> sentences(std::size_t room) const;

private:
    using Lines = std::vector<std::string>;

    void add(const Statement& statement);
    bool is_relevant(const Candidate& candidate) const;

    Ending ending_at(const Package& package, Graph& graph) const;
    void tell_alternatives(Ending& ending, const std::vector<const Dependency*>& asked,
                           Graph& graph) const;

    std::string tell_statements(const std::vector<Statement>& statements,
                                const std::string& what) const;
    Lines tell_link(const Link& link, std::size_t most_ranges) const;
    Lines tell_links(const std::vector<const Link*>& links, std::size_t most_ranges) const;
    Lines abridged(std::size_t room) const;

    const Rules& rules_;
    std::deque<Edge> edges_; ///< copies, since a candidate's own move when a trial loads an extra
    std::vector<Link> links_;
    std::vector<Ending> endings_;
};

} // namespace lockstep::resolver
