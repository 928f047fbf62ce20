#pragma once

#include "lockfiles/spec/target_spec.hpp"
#include "platforms/host_facts.hpp"

namespace lockstep {

struct TargetChoice {
    std::string name;
    std::string reason; ///< why it was chosen; empty if it was asked for by name
};

struct Lock;
struct Manifest;

std::vector<const TargetSpec*> specs_of(const Manifest& manifest);
std::vector<const TargetSpec*> specs_of(const Lock& lock);

/// Finds the target called `requested`, without asking whether it fits. If `requested` is empty,
/// picks the best fit for the host. Throws Error for an unknown name, a tie, or when none fits.
TargetChoice choose_target(const std::vector<const TargetSpec*>& targets,
                           const std::string& requested, const HostFacts& host);

/// Why the target's programs cannot start on the host, such as "it needs glibc 2.28"; "" if they
/// can.
std::string start_obstacle(const TargetSpec& target, const HostFacts& host);

/// Throws Error, naming the fact that fails, if the target's programs cannot start on the host.
/// A missing accelerator is no obstacle, since login nodes have none: it is returned, in words.
std::vector<std::string> check_installable(const TargetSpec& target, const HostFacts& host);

} // namespace lockstep
