#pragma once

#include "packages/pypi/project_page.hpp"
#include "packages/pypi/wheel_name.hpp"

namespace lockstep::fetch {

/// A listing's files in the cache's form, in which those with other tags are passed over unread.
std::string pack_files(const std::vector<pypi::IndexFile>& files);
/// With `tags`, as WheelIndex::fitting_files.
std::vector<pypi::IndexFile> unpack_files(std::string_view bytes,
                                          const pypi::TagPriority* tags = nullptr);

} // namespace lockstep::fetch
