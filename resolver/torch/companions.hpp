#pragma once

#include "resolver/resolve.hpp"
#include "resolver/torch/outcome.hpp"

namespace lockstep::resolver::torch {

/// Keeps what is compiled against torch with the build of torch that a target gets.
class Companions {
public:
    /// `stated` is the target as the manifest has it, without the ties that a request gains here.
    Companions(const TargetSpec& stated, Sources& sources, Reporter& reporter)
        : stated_(stated), sources_(sources), reporter_(reporter) {}

    /// Takes a project from an index or from `torch_from_conda`, unless it has a source of its own.
    void tie(const std::string& project, const std::string& source, ResolveRequest& request) const;
    /// The same for each companion of which the source is known to publish builds.
    void tie_all(const std::string& source, ResolveRequest& request) const;
    /// The same for what the torch of one of PyTorch's GPU indexes needs from there.
    void tie_parts(const std::string& source, ResolveRequest& request) const;

    /// Solves `request` again while its `resolution` has a wheel that was built for another
    /// variant of torch. Gives a conflict if one remains.
    TorchSolve fit(ResolveRequest request, Resolution resolution) const;

    /// For a request that fails once its companions are tied to `source`: those that it needs, if
    /// it has a solution with them from anywhere.
    std::vector<std::string> missing_from(const std::string& source, ResolveRequest untied) const;

private:
    struct Stray;

    std::string variant_needed(const std::string& project, const std::string& of_torch) const;
    bool serves(const std::string& variant, const std::string& needed) const;
    std::vector<Stray> strays_in(const LockedTarget& target) const;
    bool belongs_with(const LockedPackage& torch, const LockedPackage& wheel) const;
    std::vector<pypi::Version> releases_beside(const LockedPackage& torch,
                                               const std::string& project) const;
    void bind(const Stray& stray, const LockedPackage& torch, ResolveRequest& request) const;
    void hold_torch_to(const Stray& stray, ResolveRequest& request) const;
    TorchSolve refusal(const Stray& stray, const LockedPackage& torch) const;

    const TargetSpec& stated_;
    Sources& sources_;
    Reporter& reporter_;
};

/// What can be done for a companion that has no build for the target's torch.
std::string stray_hint(const std::string& project, const TargetSpec& spec);

} // namespace lockstep::resolver::torch
