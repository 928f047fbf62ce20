#pragma once

#include "base/io/sha256.hpp"
#include "base/timestamp.hpp"
#include "base/url.hpp"

#include <optional>
#include <string>
#include <vector>

namespace lockstep::pypi {

/// One file that an index offers.
struct IndexFile {
    std::string filename; ///< never holds a slash or a control character
    Url url;              ///< absolute, escaped as the index wrote it, without the fragment
    std::optional<Sha256> sha256;
    std::optional<std::uint64_t> size;
    std::optional<Timestamp> upload_time;
    std::string requires_python;       ///< unparsed; empty if the index gives none
    std::optional<std::string> yanked; ///< the reason, which may be empty (PEP 592)
    bool has_metadata = false;         ///< PEP 658 and 714
    std::optional<Sha256> metadata_sha256;
};

// Both parsers resolve links against `page_url`, keep the page's order, skip links that name no
// usable file, and throw Error with the code `invalid_source` for an unknown major API version.

/// Reads a PEP 503 page, or any find-links page.
std::vector<IndexFile> parse_html_page(std::string_view html, std::string_view page_url);
/// Reads a PEP 691 page with the fields of PEP 700.
std::vector<IndexFile> parse_json_page(std::string_view json, std::string_view page_url);

} // namespace lockstep::pypi
