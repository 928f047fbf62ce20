#pragma once

#include "base/io/files.hpp"
#include "fetch/http/client.hpp"

namespace lockstep::fetch {

/// A zip file's end record and, for most wheels, its directory and METADATA lie in this much.
inline constexpr std::uint64_t wheel_tail_size = 128 << 10;

/// The headers of a METADATA file, without the description after them.
std::string metadata_headers(std::string_view text);

/// The METADATA headers of a wheel on disk. Throws Error with the code `invalid_source` for a
/// faulty wheel.
std::string read_wheel_metadata(const fs::path& wheel, const std::string& filename);

/// The whole file, as an index serves it beside the wheel (PEP 658).
std::string read_whole_wheel_metadata(const fs::path& wheel, const std::string& filename);

/// The headers through range requests, starting with a reply that holds the end of the file.
/// Nothing if the server's ranges or the wheel cannot be trusted.
std::optional<std::string> read_wheel_metadata(Client& client, const Url& url, Response& tail,
                                               const std::string& filename);

} // namespace lockstep::fetch
