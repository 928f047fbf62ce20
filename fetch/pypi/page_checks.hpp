#pragma once

#include "packages/pypi/project_page.hpp"

#include <span>
#include <string_view>

namespace lockstep::fetch {

bool is_package_file(std::string_view filename);

/// Any text parses as HTML, so a notice would read as a source that lacks the project, and half a
/// page as one that lacks its newest releases. Throws Error for both. `files` are the page's links,
/// and `has_sure_end` says that a stated length or a compressed stream vouches for its last byte.
void check_html_listing(std::string_view html, std::span<const pypi::IndexFile> files,
                        bool has_sure_end);

} // namespace lockstep::fetch
