#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace lockstep::interop {

// A location is where a file says that something is: a URL, or a path on this machine.

/// Whether a location is a path that starts at some folder: no URL, `/`, `~` or variable.
bool is_relative_location(std::string_view location);
/// Whether it is a path or a `file:` URL.
bool is_local_location(std::string_view location);
/// A location as it can follow `@`, which a space cannot.
std::string as_request_location(const std::string& location);
/// The path that a location stands for if it is a relative `file:` URL. Else the location.
std::string without_relative_scheme(const std::string& location);
/// A repository's URL for git's short form, `git@HOST:PATH`. Any other location stays as it is.
std::string git_location(const std::string& written);
/// `.`, `./a` or `../a`: the way from `folder` to `path`, both absolute.
std::string location_from(const std::filesystem::path& folder, const std::filesystem::path& path);

// Other tools write the addresses of public sources, where lockstep writes their names.

/// The built-in name of the index at this address, else the address without final slashes.
std::string index_name(std::string_view address);
/// The same for a channel. A name stays as it is.
std::string channel_name(std::string_view address);
/// The built-in index that serves this file, or "".
std::string index_serving(std::string_view file_url);

} // namespace lockstep::interop
