#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace lockstep::fetch {

struct UrlParts {
    std::string scheme; ///< lowercase
    std::string userinfo;
    std::string host; ///< lowercase
    std::string port; ///< the scheme's own if none is written
    std::string path; ///< with the query

    static UrlParts of(std::string_view url);
    /// What must be equal for credentials to travel from one URL to another.
    std::string origin() const { return scheme + "://" + host + ":" + port; }
};

bool is_file_url(std::string_view url);
std::string_view without_fragment(std::string_view url);
/// Adds to the path of `base`, with one slash between them, and keeps its query.
std::string url_below(std::string_view base, std::string_view path);
/// What follows `base` and a slash in `url`, ignoring credentials; empty if they are equal.
std::optional<std::string> path_below(std::string_view base, std::string_view url);
/// For a message: no secrets, no query, which may be a signature, and a local file as its path.
std::string shown_url(std::string_view url);

} // namespace lockstep::fetch
