#pragma once

#include "install/environment/prefix.hpp"

namespace lockstep {

struct InstallRequest {
    const LockedTarget& target;
    Prefix prefix;
    TreeOptions options;
    /// Unless it is `automatic`, a generation that was made in another way is made again.
    LinkMode link_mode = LinkMode::automatic;
    /// Hash the current generation too before trusting it.
    bool repair = false;
    std::string lease_holder; ///< the process mark to lease the result to, or empty
};

struct InstallOutcome {
    enum class Action {
        none, ///< another run had done it
        built,
        restored, ///< a kept generation was checked and made current again
    };

    Action action = Action::none;
    fs::path folder;
    std::optional<LockedTarget> replaced; ///< what the prefix held before
    TreeSummary summary;
};

/// Makes the prefix lead to a complete generation for the request. Whenever it fails or is killed,
/// the prefix leads to a complete generation or, as before the first install, is absent.
///
/// A damaged generation cannot be rebuilt while it is in use, nor under another name, which its
/// files would embed. So a spare one takes over until the proper name is free.
InstallOutcome install_environment(const InstallRequest& request, const PackageSupply& supply);

enum class Keep {
    rollback, ///< the previous generation, and every one with a lease
    running,  ///< only those that a program on this host is using
};

struct Collection {
    std::size_t removed = 0;
    /// The other hosts whose leases keep a generation older than the previous one, sorted.
    std::vector<std::string> hosts;
};

/// Removes old generations and what killed runs left. Takes the lock only if there is work, and
/// with `Keep::rollback` leaves the work to whoever holds it. A failed removal is only a warning.
Collection collect_generations(const Prefix& prefix, Keep keep, Reporter& reporter);

} // namespace lockstep
