#pragma once

#include "deploy/image/base_image.hpp"
#include "deploy/image/contents.hpp"
#include "deploy/image/image.hpp"
#include "deploy/image/startup.hpp"

namespace lockstep::deploy {

struct OciImage {
    const BaseImage& base;
    const ImageContents& contents;
    const ImageStartup& startup;
    const LockedTarget& target;
    std::string tag; ///< `NAME:TAG`
    bool compressed = true;
};

/// Writes an OCI archive that `docker load` reads too, and gives the layers above the base.
std::vector<ImageLayer> write_oci_archive(const OciImage& image, const fs::path& out,
                                          Reporter& reporter);

} // namespace lockstep::deploy
