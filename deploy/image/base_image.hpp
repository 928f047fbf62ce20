#pragma once

#include "base/archive/tar.hpp"
#include "base/json.hpp"
#include "install/plan/request.hpp"

namespace lockstep::deploy {

struct BaseLayer {
    fs::path file;
    Sha256 sha256;
    Sha256 diff_id; ///< of the uncompressed bytes
    std::string media_type;
};

/// A checked image that an environment can go on.
struct BaseImage {
    Json config;
    std::vector<BaseLayer> layers; ///< from the bottom up
    /// The folders from the root down to the prefix, with the modes that the base gives them.
    std::vector<TarEntry> way_to_prefix;
    bool has_shell = false;
};

constexpr const char* plain_layer_type = "application/vnd.oci.image.layer.v1.tar";

/// Reads an OCI or Docker archive, an OCI layout or a root folder, keeping what it unpacks in
/// `scratch`. Throws Error unless it is whole, has the target's architecture and glibc, and leaves
/// the prefix free.
BaseImage read_base_image(const fs::path& path, const TreeRequest& request, const fs::path& scratch,
                          Reporter& reporter);

/// The commands that fetch a base for the target.
std::string base_image_hint(const TargetSpec& spec);

} // namespace lockstep::deploy
