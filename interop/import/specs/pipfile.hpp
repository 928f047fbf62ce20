#pragma once

#include "interop/import/specs/reading.hpp"

// Pipenv's two files, whose packages have the same form. The lock names no files, only their
// hashes, so it is read like a requirements file with hashes.

namespace lockstep::interop {

bool is_pipfile(const TomlValue& document);
bool is_pipfile_lock(std::string_view text);

void read_pipfile(SpecReading& reading, std::string_view text);
void read_pipfile_lock(SpecReading& reading, std::string_view text);

} // namespace lockstep::interop
