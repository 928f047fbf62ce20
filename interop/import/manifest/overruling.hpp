#pragma once

#include "interop/import/import.hpp"
#include "lockfiles/manifest/manifest.hpp"

namespace lockstep::interop {

/// A remark for each target of the `merged` manifest, called `file`, whose own requests, pins or
/// settings hide some that the import gave to all targets.
std::vector<Diagnostic> overruled_parts(const Import& import, const Manifest& merged,
                                        const std::string& file);

} // namespace lockstep::interop
