#pragma once

#include "interop/import/specs/reading.hpp"

// The block of comments in which a Python script lists its dependencies (PEP 723).

namespace lockstep::interop {

bool has_script_block(std::string_view text);
void read_script_block(SpecReading& reading, std::string_view text);

} // namespace lockstep::interop
