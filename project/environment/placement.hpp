#pragma once

#include "project/project.hpp"
#include "project/session.hpp"

namespace lockstep {

/// `layout` and `stage` for one target: from their variables, else the manifest, else the
/// configuration.
struct Placement {
    std::optional<bool> is_single_file; ///< nothing if no setting says
    bool stages = true;
    std::optional<fs::path> stage_folder;
};

/// Throws Error for a bad setting.
Placement placement_of(const PlacementSettings& manifests, const Session& session);
/// The settings in a project's manifest; none if it has no manifest that can be read.
PlacementSettings placement_settings_in(const fs::path& project_dir, const std::string& target);

} // namespace lockstep
