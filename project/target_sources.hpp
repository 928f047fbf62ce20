#pragma once

#include "fetch/fetcher.hpp"
#include "lockfiles/spec/target_spec.hpp"

namespace lockstep {

/// A target's sources, with the logins in its addresses. A locked target has none, so they are
/// taken from the project's manifest, if there is a valid one.
PackageSources& target_sources(Fetcher& fetcher, const TargetSpec& spec,
                               const fs::path& project_dir);

} // namespace lockstep
