#pragma once

#include "base/io/sha256.hpp"
#include "base/json.hpp"

#include <functional>

namespace lockstep::deploy {

struct IndexedLayer {
    std::string path; ///< within the archive; never absolute, and without `..`
    /// Of the file, where it is known; a Docker archive has only that of its uncompressed
    /// bytes.
    std::optional<Sha256> sha256;
    Sha256 diff_id;
};

/// One image of an OCI layout or of what `docker save` writes.
struct IndexedImage {
    Json config;
    std::vector<IndexedLayer> layers; ///< from the bottom up
};

/// Where a blob lies in an OCI layout.
std::string blob_path_of(const Sha256& sha256);

/// Gives a small file of the archive, or nothing if there is none of that name.
using ReadDocument = std::function<std::optional<std::string>(const std::string& path)>;

/// Finds the one Linux image for an architecture, and checks the hashes of the documents that lead
/// to it. Throws Error if there is none, or more than one.
IndexedImage find_indexed_image(const ReadDocument& read, const std::string& architecture);

} // namespace lockstep::deploy
