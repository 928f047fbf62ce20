#pragma once

#include "lockfiles/spec/target_spec.hpp"
#include "platforms/torch_choice.hpp"

#include <map>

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

private:
    bool allows_any(Level series) const;
    std::vector<Level> landmarks() const;

    const TargetSpec& spec_;
    TorchTable table_;
    std::vector<pypi::Specifier> clauses_;
    std::string backend_;
    mutable std::map<Level, TorchChoice> choices_;
    std::vector<Route> open_;
    std::vector<Level> refused_;
};

} // namespace lockstep::resolver::torch
