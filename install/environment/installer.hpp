#pragma once

#include "install/environment/prefix.hpp"

#include <set>

namespace lockstep {

struct InstallRequest {
    const LockedTarget& target;
    Prefix prefix;
    TreeOptions options;
    /// Unless it is `automatic`, a generation that was made in another way is made again.
    LinkMode link_mode = LinkMode::automatic;
    /// Hash the current generation too before trusting it.
    bool repair = false;
    /// Packages that are open for editing and are to be as locked again.
    std::set<std::string> ended_edits{};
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
/// files would embed. So a spare one takes over until the proper name is free. Old
/// generations stay until collect_generations.
InstallOutcome install_environment(const InstallRequest& request, const PackageSupply& supply);

} // namespace lockstep
