#pragma once

#include "deploy/image/image.hpp"
#include "project/environment/use.hpp"

namespace lockstep {

/// The format of the choice's image: squashfs or SIF. Throws Error for any other, and if the choice
/// also names a prefix.
deploy::ImageFormat used_image_format(const EnvironmentChoice& choice);

/// For a dry run: the image or the prefix in which a program would run.
std::string planned_place(const EnvironmentChoice& choice, const Session& session);

struct EnteredEnvironment {
    Environment environment;
    Variables variables; ///< the user's, without what a container has pinned
};

/// Makes the chosen environment usable by this process, which for an image must still have one
/// thread. A squashfs file is mounted. For a SIF file the whole command starts again inside the
/// container, where the call returns; the folders of `files` are visible there.
EnteredEnvironment enter_environment(const EnvironmentChoice& choice, const Session& session,
                                     const std::vector<fs::path>& files = {});

/// `lockstep run`: replaces this process by `command`. Returns only the reason why that program did
/// not start; lockstep's own failures are thrown.
Error run_in_environment(const EnvironmentChoice& choice, const std::vector<std::string>& command,
                         const Session& session);

} // namespace lockstep
