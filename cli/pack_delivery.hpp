#pragma once

#include "cli/invocation.hpp"
#include "deploy/pack/sources.hpp"
#include "project/sync.hpp"

namespace lockstep::cli {

/// The pack that `--from` names, with every byte checked.
class PackDelivery final : public Delivery {
public:
    explicit PackDelivery(Invocation& invocation);

    const Lock& lock() const override { return lock_; }
    PackageSources& sources(PackageSources& usual, const Prefix& prefix) override;
    /// After a sync, removes the local folders of earlier packs that nothing uses.
    void prune_snapshots(const Prefix& prefix);

private:
    deploy::Pack pack_;
    Lock lock_;
    bool dry_run_;
    Reporter& reporter_;
    std::optional<deploy::Snapshots> snapshots_;
    std::optional<deploy::PackSources> sources_;
};

/// The command that runs Python in an environment that came from a pack, from the current folder.
std::string how_to_run(Invocation& invocation, const Environment& environment);

} // namespace lockstep::cli
