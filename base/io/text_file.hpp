#pragma once

#include "base/io/files.hpp"

namespace lockstep {

/// The bytes of a file or a pipe that the user named, and that is meant to hold text. Throws Error,
/// having read at most a megabyte, for a larger file that is not text or has over a gigabyte.
/// A smaller one is left to its parser, which can say more about it.
std::string read_text_file(const fs::path& path);

/// Nothing when the file is absent; any other failure throws.
std::optional<std::string> read_text_file_if_present(const fs::path& path);

} // namespace lockstep
