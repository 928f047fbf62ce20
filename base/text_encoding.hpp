#pragma once

#include <string>
#include <string_view>

namespace lockstep {

/// A file's text as UTF-8 with LF line ends. The bytes are UTF-16 if a byte order mark says so, and
/// else UTF-8. Throws Error, with `file` and the line, for bytes that are no text in that encoding.
std::string decode_text(std::string_view bytes, std::string_view file);

/// Like decode_text, for a file that may rightly be in another encoding, such as a Python script or
/// a `.netrc`. Bytes that are not UTF-8 stay as they are, and UTF-16 ends where it is broken.
std::string decode_unchecked(std::string_view bytes);

} // namespace lockstep
