#pragma once

#include "packages/pypi/project_page.hpp"
#include "packages/pypi/wheel_name.hpp"

namespace lockstep::fetch {

/// A page's files in the cache's form, in which those with other tags are passed over unread.
std::string encode_files(const std::vector<pypi::IndexFile>& files);
/// With `tags`, as WheelIndex::fitting_files.
std::vector<pypi::IndexFile> decode_files(std::string_view bytes,
                                          const pypi::TagPriority* tags = nullptr);

} // namespace lockstep::fetch
