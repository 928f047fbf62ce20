#pragma once

#include "fetch/files/remote_files.hpp"

namespace lockstep::fetch {

/// Whether a URL names a tar archive, in its path or, as Graphcore's do, at the end of its query.
bool names_tarball(const Url& url);

/// Keeps the wheels at a tarball's top or directly under its top folder, and lists them with hash
/// and size, sorted. No name from the archive becomes a path.
std::vector<pypi::IndexFile> keep_sdk_wheels(ByteStream& tarball, RemoteFiles& files);

} // namespace lockstep::fetch
