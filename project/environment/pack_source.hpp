#pragma once

#include "deploy/pack/sources.hpp"
#include "install/environment/bytecode_file.hpp"
#include "install/environment/prefix.hpp"
#include "install/plan/request.hpp"
#include "project/session.hpp"

namespace lockstep {

/// Where an install takes its packages from: the target's usual sources or, in their place, a pack,
/// which is a lock that comes with all of its files.
class PackSource {
public:
    /// Checks every byte of the pack. An empty `file` stands for no pack.
    PackSource(const fs::path& file, const Session& session);

    /// Null without a pack.
    const Lock* lock() const { return pack_ ? &lock_ : nullptr; }
    /// For the one environment that is installed.
    PackageSources& sources(const TargetSpec& spec, const fs::path& project_dir,
                            const Prefix& prefix);
    /// Session::supply, which with a pack never uses the network.
    PackageSupply supply(PackageSources& sources, const TreeOptions& options) const;
    /// The bytecode that `submit` has put into the pack, in the job that it is for. Else empty.
    GivenBytecode bytecode() const;
    /// After a sync, removes the local folders of earlier packs that nothing uses.
    void prune_folders(const Prefix& prefix);

private:
    const Session& session_;
    std::optional<deploy::Pack> pack_;
    Lock lock_;
    std::optional<deploy::UnpackedFolders> folders_;
    std::optional<deploy::PackSources> sources_;
};

} // namespace lockstep
