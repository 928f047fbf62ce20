#pragma once

#include "interop/import/specs/reading.hpp"
#include "interop/import/specs/requirement_lines.hpp"

// The declarative settings of setuptools.

namespace lockstep::interop {

bool is_setup_cfg(const std::vector<RequirementLine>& lines);
void read_setup_cfg(SpecReading& reading, std::string_view text);

} // namespace lockstep::interop
