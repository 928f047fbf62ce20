#pragma once

#include "resolver/solve/search.hpp"

namespace lockstep::resolver {

/// Decides which names leave the channel that priority gives them, because a dependency such as
/// `lab::lib` names another.
///
/// A solve takes such a dependency to be met while it is undecided. If the solution relies on that,
/// the name is tied to the channel and solved again. A tie stands only if the new solution still
/// asks for it; otherwise it is refused, and the dependency cannot be met.
class ChannelSearch {
public:
    /// For the next solve.
    const std::vector<ChannelChoice>& choices() const { return choices_; }

    /// Learns from a solve, whose `picks` are null if it failed, and gives whether another is
    /// needed. If every choice fails, the last solve repeats the first that failed, since that is
    /// the one to explain.
    bool revise(const Graph& graph, const Picks* picks);

private:
    /// Refuses the last tie among the first `count` choices. False if there is none.
    bool refuse_last(std::size_t count);

    std::vector<ChannelChoice> choices_;
    std::optional<std::vector<ChannelChoice>> first_failure_;
    /// A failure seldom comes of a channel, so only a few ties are tried on the strength of one.
    std::size_t guesses_left_ = 8;
    bool is_over_ = false;
};

} // namespace lockstep::resolver
