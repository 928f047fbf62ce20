#pragma once

#include "interop/import/import.hpp"
#include "lockfiles/manifest/manifest.hpp"

namespace lockstep::interop {

/// For a manifest that is a pyproject.toml: takes out of the import of that project's own lock what
/// the manifest already has from its standard tables and uv's. A copy would outlive its original.
/// Pins stay, and a request for a git commit becomes an override. The extras of `scope` become
/// default groups, as its groups have.
void drop_followed_settings(Import& import, const Manifest& manifest, const ImportScope& scope);

} // namespace lockstep::interop
