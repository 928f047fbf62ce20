#pragma once

#include "packages/pypi/project_page.hpp"

#include <string_view>

namespace lockstep::pypi {

// What the HTML and the JSON form of a project page have in common. A field that is malformed
// counts as absent, so that one bad entry does not hide a project.

/// The absolute address of a link without its fragment; empty if it cannot be downloaded. Only a
/// local page may point at local files.
Url link_address(std::string_view link, const Url& base, std::string_view page_url);
/// Whether the name can be used for a file without naming any other place.
bool is_plain_filename(std::string_view name);

std::optional<Sha256> digest_field(std::string_view hex);
/// The digest in `sha256=...`, which may stand among other pairs joined by `&`.
std::optional<Sha256> named_digest_field(std::string_view pairs);
std::optional<Timestamp> time_field(std::string_view text);

/// Throws Error for a major version that is newer than lockstep (PEP 629).
void check_api_version(std::string_view version, std::string_view page_url);

} // namespace lockstep::pypi
