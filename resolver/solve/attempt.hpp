#pragma once

#include "resolver/solve/search.hpp"

namespace lockstep::resolver {

/// One solve for one ABI, repeated while it learns where projects and conda packages may come from.
class Attempt {
public:
    /// `given` is what is known of the projects beforehand.
    Attempt(const Rules& rules, const std::optional<PythonAbi>& abi, const Origins& given,
            Reporter& reporter);

    Graph& graph() { return *graph_; }
    Search& search() { return *search_; }
    bool is_solved() const { return is_solved_; }
    /// Empty unless it is solved, and incomplete if it needs a withheld project.
    const Picks& picks() const { return picks_; }
    bool needs_withheld() const;

private:
    void solve(const Rules& rules, const std::optional<PythonAbi>& abi, Reporter& reporter);
    bool learn_urls();
    bool learn_from_picks();
    bool withdraw_origins();

    Origins origins_;
    std::unique_ptr<Graph> graph_;
    std::unique_ptr<Search> search_;
    bool is_solved_ = false;
    Picks picks_;
};

} // namespace lockstep::resolver
