#pragma once

#include "lockfiles/spec/target_spec.hpp"
#include "platforms/torch_choice.hpp"

#include <map>
#include <set>

namespace lockstep::resolver::torch {

/// A run of neighbouring torch releases that a target takes from one source.
struct Route {
    std::string source;
    Level newest;               ///< the newest series of the run that the manifest allows
    std::optional<Level> older; ///< the series just before the run; nothing if the run has no end
    std::optional<Level> newer;

    bool spans(Level series) const {
        return (!older || series > *older) && (!newer || series < *newer);
    }
    bool operator==(const Route&) const = default;
};

/// Where a target takes each release of torch from.
class Routes {
public:
    explicit Routes(const TargetSpec& spec);

    /// `torch-backend`, or the variant in a request such as `torch==2.10.0+cu126`.
    const std::string& backend() const { return backend_; }
    const TorchTable& table() const { return table_; }
    const TorchChoice& choice(Level series) const;
    /// Whether the manifest's own requests and constraints allow the version.
    bool allows(const pypi::Version& version) const;
    /// Those that have a release which the manifest allows, newest first.
    const std::vector<Route>& open() const { return open_; }
    /// The series that the manifest allows and no build suits, newest first.
    const std::vector<Level>& refused() const { return refused_; }

    /// Whether the choice for a series rests on rows that the table lacks and nobody has sought.
    bool is_unknown(Level series) const;
    /// Whether the manifest allows such a series.
    bool allows_unknown() const;
    /// The choice for a build's series if the table had that build.
    TorchChoice choice_with(const TorchBuild& build) const;
    void mark_surveyed(Level series) { surveyed_.insert(series); }

    // Each of these ends the life of what `choice`, `open` and `refused` gave earlier.
    void add(const TorchBuild& build);
    /// Gives the route's releases their next older variant, since this one lacks `what`.
    void pass_over(const Route& route, const std::string& what);

private:
    struct PassedOver {
        std::string variant;
        std::string why;
    };

    void plan();
    TorchChoice choose(const TorchTable& table, Level series) const;
    bool allows_any(Level series) const;
    std::vector<Level> landmarks() const;

    const TargetSpec& spec_;
    TorchTable table_;
    std::vector<pypi::Specifier> clauses_;
    std::string backend_;
    std::set<Level> surveyed_;
    std::set<Level> worked_out_; ///< those with rows from a survey
    std::map<Level, PassedOver> passed_over_;
    mutable std::map<Level, TorchChoice> choices_;
    std::vector<Route> open_;
    std::vector<Level> refused_;
};

} // namespace lockstep::resolver::torch
