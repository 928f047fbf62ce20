#pragma once

#include <string>
#include <string_view>

namespace lockstep {

/// One zstd frame.
std::string zstd_compressed(std::string_view bytes, int level);

} // namespace lockstep
