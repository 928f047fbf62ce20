#pragma once

#include "fetch/files/services.hpp"

// Each of these also takes an sdist, and then gives what `read_sdist_metadata` does.

namespace lockstep::fetch {

/// The whole METADATA of a wheel on disk. Throws Error with the code `invalid_source` for a faulty
/// wheel.
std::string read_wheel_metadata(const fs::path& wheel, const std::string& filename);

/// The headers of a wheel's METADATA, from the first of these that has them: the cache, the file
/// beside the wheel (PEP 658), ranges of the wheel, and the whole wheel.
std::string fetch_wheel_metadata(Services& services, const pypi::IndexFile& wheel);
/// A guess at whether that needs no request.
bool is_metadata_cached(const Services& services, const pypi::IndexFile& wheel);
/// Reads the headers from the kept wheel with this hash, and caches them.
std::string learn_kept_metadata(Services& services, const pypi::IndexFile& wheel,
                                const Sha256& sha256);

} // namespace lockstep::fetch
