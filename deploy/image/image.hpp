#pragma once

#include "install/plan/request.hpp"

namespace lockstep::deploy {

enum class ImageFormat { oci, sif, squashfs };

/// By the file's first bytes; any tar archive counts as OCI. Throws Error if it cannot be read.
std::optional<ImageFormat> image_format_of(const fs::path& file);

struct ImageRequest {
    TreeRequest tree;
    ImageFormat format = ImageFormat::oci;
    fs::path out;
    fs::path base;   ///< for `oci` and `sif`: an image archive, an OCI layout or a root folder
    std::string tag; ///< `NAME[:TAG]` of an OCI image; empty to name it after the target
};

struct ImageLayer {
    Sha256 sha256;
    std::uint64_t bytes = 0;
    std::vector<std::string> packages;
};

struct ImageSummary {
    Sha256 sha256; ///< of the image's file
    std::uint64_t bytes = 0;
    Sha256 digest; ///< what `verify` gives for the environment inside
    std::uint64_t files = 0;
    std::string tag;                ///< for OCI
    std::vector<ImageLayer> layers; ///< for OCI: those above the base
};

/// Throws Error for what would stop write_image and shows without any package or reading the base.
void check_image_request(const ImageRequest& request, const Variables& variables);

/// Writes the image of a checked request atomically, in bounded memory. The bytes of an OCI archive
/// follow from the request and the base alone; those of a squashfs file depend on mksquashfs's
/// version too.
ImageSummary write_image(const ImageRequest& request, const PackageSupply& supply);

} // namespace lockstep::deploy
