#pragma once

#include "base/io/bytes.hpp"
#include "install/store/contents.hpp"

namespace lockstep {

/// Puts the prefix into a file that passes by in pieces of any size.
///
/// In a binary file each C string keeps its length, with NULs added at its end, so the prefix must
/// not be longer than the placeholder. In a text file a `#!` line is made one that works.
void rewrite_prefix(StoredFile::Use use, const std::string& placeholder, const std::string& prefix,
                    const std::string& python, const ByteProducer& produce, const ByteSink& sink);

} // namespace lockstep
