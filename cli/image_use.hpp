#pragma once

#include "cli/environments.hpp"
#include "deploy/image/image.hpp"

namespace lockstep::cli {

// What `run` and `bench` need to use an image in place of the project's environment.

/// `--image`.
Option image_option();

/// The format of the file that `--image` names: squashfs or SIF. Throws Error for any other, and
/// for options that choose another environment.
deploy::ImageFormat used_image_format(const Invocation& invocation);

struct EnteredImage {
    Environment environment;
    Variables variables; ///< the user's, without what a container has pinned
};

/// Makes the image's environment visible to this process, which must still have one thread. A
/// squashfs file is mounted. For a SIF file the whole command starts again inside the container,
/// where the call returns; the folders of `files` are visible there.
EnteredImage enter_image(Invocation& invocation, const std::vector<fs::path>& files = {});

} // namespace lockstep::cli
