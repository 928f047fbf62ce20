#pragma once

#include "resolver/candidates/project_candidates.hpp"

#include <deque>
#include <unordered_map>
#include <unordered_set>

namespace lockstep::resolver {

/// What earlier solves of the same request have learnt, by project.
using Origins = std::map<std::string, ProjectOrigins>;

/// The packages that a request has reached so far. It only grows, and nothing in it moves.
class Graph {
public:
    Graph(Rules rules, Origins origins);
    Graph(const Graph&) = delete;
    Graph& operator=(const Graph&) = delete;

    const Rules& rules() const { return rules_; }
    Package& python() { return conda_package("python"); }
    /// Null while the solve involves no wheels.
    const PythonScope* scope() const { return scope_.get(); }
    /// The Pythons that the manifest allows.
    Positions allowed_pythons();
    /// Narrows the solve to one ABI among those, which lets it take wheels.
    void choose_abi(const PythonAbi& abi);

    /// Turns the manifest's requests into the edges of the root, in the order of their decision.
    /// The wheel requests are left out unless an ABI was chosen.
    void add_requests();
    const Candidate& root() const { return root_; }

    /// Gives the candidates their edges, and lists the packages that those lead to.
    void load(const std::vector<Candidate*>& candidates);
    /// The root, then every candidate that has been loaded.
    const std::vector<const Candidate*>& loaded() const { return loaded_; }
    /// Direct URLs in loaded metadata that `origins` lacked, each with its project.
    const std::set<std::pair<std::string, std::string>>& new_urls() const { return new_urls_; }

    Package& conda_package(const std::string& name);
    const Dependency& conda_dependency(const std::string& text, bool is_constraint);
    const Dependency& wheel_dependency(const pypi::Requirement& requirement);

private:
    /// A requirement that applies to the target, before its project is listed.
    struct Need {
        Candidate* candidate;
        Edge edge;
    };

    Package& project(const std::string& name);
    void heed_wishes(Package& package) const;
    const Dependency& python_dependency(const std::string& text, Positions matches);
    void sort_requests();

    void prefetch_conda(const std::string& name);
    void prefetch_needs_of_builds(const Candidate& candidate);

    void load_base(Candidate& candidate, std::vector<Need>& needs);
    void load_builds(Candidate& candidate);
    void add_conda_edges(Candidate& candidate, const std::string& text, bool is_constraint,
                         const std::string& extra = {});
    void load_conda_extra(Candidate& build, const std::string& extra);
    void load_stand_in(Candidate& candidate);

    void collect(Candidate& candidate, const std::vector<pypi::Requirement>& requirements,
                 const std::string& extra, std::vector<Need>& needs);
    void connect(std::vector<Need> needs);
    void mark_loaded(Candidate& candidate);

    Rules rules_;
    Origins origins_;
    std::vector<conda::Record> virtual_records_;
    std::unique_ptr<PythonScope> scope_;
    std::unordered_map<std::string, Package> conda_packages_;
    std::unordered_map<std::string, Package> projects_;
    /// By a letter for the kind, and the text.
    std::unordered_map<std::string, Dependency> dependencies_;
    std::unordered_set<std::string> prefetched_; ///< conda names
    std::deque<Dependency> unshared_;
    std::deque<std::vector<pypi::Requirement>> unstated_; ///< edges point into it
    Candidate root_;
    std::vector<const Candidate*> loaded_;
    std::set<std::pair<std::string, std::string>> new_urls_;
};

} // namespace lockstep::resolver
