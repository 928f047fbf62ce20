#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace lockstep {

/// Whether `text` starts with a scheme and a colon.
bool is_url(std::string_view text);
/// Resolves a reference as RFC 3986 does, leaving case and escapes as they are.
std::string resolve_url(std::string_view base, std::string_view reference);
/// The last segment of the path, decoded.
std::string url_filename(std::string_view url);
/// Removes the user and password, which are no part of what a URL names. base/secrets.hpp has what
/// makes text safe to show.
std::string without_credentials(std::string_view url);

std::string percent_decode(std::string_view text);
/// Escapes all but unreserved characters and those in `keep`.
std::string percent_encode(std::string_view text, std::string_view keep = {});

/// The `file:` URL of an absolute path.
std::string file_url(const std::filesystem::path& path);
/// The path of a `file:` URL.
std::filesystem::path file_url_path(std::string_view url);

} // namespace lockstep
