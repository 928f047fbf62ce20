#pragma once

#include "deploy/image/contents.hpp"

namespace lockstep::deploy {

// The programs of others that write and read images.

/// The first of `names` on PATH. Throws Error that says how to get it, from the conda-forge and
/// Debian package `package`, as does each `find_` below. `purpose` is such as "making a SIF file".
fs::path require_tool(const std::vector<std::string>& names, const std::string& package,
                      const std::string& purpose, const Variables& variables);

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
