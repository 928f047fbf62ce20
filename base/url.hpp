#pragma once

#include "base/formatter.hpp"
#include "base/viewed.hpp"

#include <concepts>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace lockstep {

/// The one parser of URLs: the five parts of RFC 3986, as views into the text. Each has its
/// delimiter, so an absent part is empty, and together they are the text.
struct UrlParts {
    std::string_view scheme;    ///< `https:`
    std::string_view authority; ///< `//me:password@host:8080`
    std::string_view path;
    std::string_view query;
    std::string_view fragment;

    /// Takes any text. Without a scheme, it is a relative reference.
    static UrlParts of(std::string_view text);
    /// The same for text that is known to start at the path.
    static UrlParts from_path(std::string_view text);

    // The parts of the authority, without delimiters.
    std::string_view login() const;
    std::string_view host_and_port() const;

    std::size_t path_start() const { return scheme.size() + authority.size(); }
};

/// A URL, which may hold a password, a token or a signature. Formatting it leaves those out, and
/// only `reveal` gives its text. It is just that text, taken apart when asked, so a link costs no
/// more than a string. A path or a `${NAME}/...` in place of a URL is held as a relative reference.
class Url {
public:
    Url() = default;
    template <typename Text>
        requires std::constructible_from<std::string, Text>
    explicit Url(Text text) : text_(std::move(text)) {}

    /// All of it, secrets included: for a request or a hash, and never for a message.
    const std::string& reveal() const { return text_; }
    /// For a message: no login, no query, which may be a signature, and a local file as its path.
    std::string shown() const;

    bool empty() const { return text_.empty(); }
    bool is_file() const;
    bool has_login() const { return !parts().login().empty(); }
    /// In lowercase, like `host`.
    std::string scheme() const;
    std::string host() const;
    /// What must be equal for credentials to travel from one URL to another.
    std::string origin() const;
    /// The last segment of the path, decoded.
    std::string filename() const;
    /// Throws Error unless this is the `file:` URL of a file on this machine.
    std::filesystem::path file_path() const;
    /// What follows `base` and a slash, ignoring logins; empty if they are equal.
    std::optional<std::string> path_below(const Url& base) const;

    /// Adds to the path, with one slash between, and keeps the query.
    Url operator/(std::string_view path) const;
    /// With `suffix` after the last segment of the path.
    Url with_suffix(std::string_view suffix) const;
    /// Resolves a reference as RFC 3986 does, leaving case and escapes as they are.
    Url resolve(std::string_view reference) const;
    Url without_fragment() const { return Url(text_.substr(0, text_.find('#'))); }
    /// Without the user and password.
    Url without_login() const;
    /// Without all that only gives access: the login, and a conda token in the path.
    Url without_access() const;

    bool operator==(const Url&) const = default;

private:
    UrlParts parts() const { return UrlParts::of(text_); }

    std::string text_;
};

// These serve text that need not be a URL, such as a source's name or a requirement's location.

/// Whether `text` starts with a scheme and a colon.
bool is_url(std::string_view text);
/// Where the `://` of the next URL stands in any text, such as a sentence; or `npos`.
std::size_t find_url(std::string_view text, std::size_t from = 0);
/// Whether `text` holds a URL with `://` anywhere, which a path or a `channel::name` does not.
bool holds_url(std::string_view text);
std::string_view without_final_slashes(std::string_view text LOCKSTEP_VIEWED);
/// Without the `git+` that pip puts before a repository's URL.
std::string_view without_git_prefix(std::string_view text LOCKSTEP_VIEWED);
/// Without a leading `file://` or `file:`. What follows stays as it is written, escapes too.
std::string_view without_file_scheme(std::string_view text LOCKSTEP_VIEWED);
/// Removes the user and password of the URL in `text`, which are no part of what it names.
/// base/secrets.hpp has what makes text safe to show.
std::string without_credentials(std::string_view text);
/// What comes before the `#`.
std::string without_fragment(std::string_view text);

/// Splits `URL@REF`, as pip names a revision, at the last `@` in the path. The second is empty or
/// starts with `@`. As in git, only a slash ends the host here, so a password may hold a `?`.
std::pair<std::string_view, std::string_view> split_revision(std::string_view text LOCKSTEP_VIEWED);
/// The text of an absolute path's `file:` URL.
std::string file_url(const std::filesystem::path& path);
/// The same for a path that may be relative, which it stays: `file:./my%20wheels`.
std::string file_reference(const std::string& path);

std::string percent_decode(std::string_view text);
/// Escapes all but unreserved characters and those in `keep`.
std::string percent_encode(std::string_view text, std::string_view keep = {});
/// As `keep`, this escapes only what no URL may hold, such as spaces and accents.
inline constexpr std::string_view url_punctuation = "%:/?[]@!$&'()*+,;=";

} // namespace lockstep

template <>
struct fmt::formatter<lockstep::Url>
    : lockstep::MemberFormatter<lockstep::Url, &lockstep::Url::shown> {};
