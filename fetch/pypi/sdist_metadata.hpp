#pragma once

#include "base/io/bytes.hpp"

namespace lockstep::fetch {

/// The headers of an sdist's PKG-INFO. Before 2023, setuptools left the requirements out of those,
/// so they are then added from `NAME.egg-info/requires.txt`. Either is what the build gave on its
/// author's machine, and binds no other build unless the headers say so (PEP 643).
/// Throws Error with the code `invalid_source` for a faulty archive, or one that lists nothing.
std::string read_sdist_metadata(const ByteSource& sdist, const std::string& filename);

} // namespace lockstep::fetch
