#pragma once

#include "base/reporter.hpp"
#include "deploy/image/image.hpp"

namespace lockstep::deploy {

/// Mounts a squashfs image at the path that its files embed, and gives that path. Only this process
/// and its descendants see the mount, and it ends with this process. The process must have only one
/// thread. Throws Error, with other ways to use the image, where the system forbids it.
fs::path mount_image(const fs::path& image, const Variables& variables, Reporter& reporter);

} // namespace lockstep::deploy
