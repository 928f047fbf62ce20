#pragma once

#include "deploy/image/contents.hpp"

namespace lockstep::deploy {

// The formats that other programs write. Each `find_` throws Error with how to get the program.

fs::path find_mksquashfs(const Variables& variables);
/// The environment is the root of the file system.
void write_squashfs(const ImageContents& contents, const fs::path& out, const Variables& variables,
                    Reporter& reporter);

/// Apptainer, or Singularity in its place.
fs::path find_apptainer(const std::string& purpose, const Variables& variables);
/// The two files lie in one folder.
void convert_to_sif(const fs::path& oci_archive, const fs::path& out, const Variables& variables,
                    Reporter& reporter);

} // namespace lockstep::deploy
