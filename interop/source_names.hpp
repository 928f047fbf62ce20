#pragma once

#include <string>
#include <string_view>

namespace lockstep::interop {

// Other tools write addresses where lockstep writes names. A host under `.example`, as in a
// published sample, stands for the public registry whose address has that shape.

/// The built-in name of the index at this address, else the address without final slashes.
std::string index_name(std::string_view address);
/// The same for a channel. A name stays as it is.
std::string channel_name(std::string_view address);
/// The built-in index that serves this file, or "".
std::string index_serving(std::string_view file_url);

} // namespace lockstep::interop
