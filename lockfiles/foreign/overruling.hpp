#pragma once

#include "lockfiles/foreign/import.hpp"
#include "lockfiles/manifest.hpp"

namespace lockstep::foreign {

/// A remark for each target of the `merged` manifest, called `file`, whose own requests, pins or
/// settings hide some that the import gave to all targets.
std::vector<Remark> overruled_parts(const Import& import, const Manifest& merged,
                                    const std::string& file);

} // namespace lockstep::foreign
