#include "base/url.hpp"

#include "base/error.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"

#include <algorithm>

namespace lockstep {
namespace {

constexpr auto npos = std::string_view::npos;

std::string_view take_prefix(std::string_view& text, std::size_t length) {
    const auto prefix = text.substr(0, length);
    text.remove_prefix(prefix.size());
    return prefix;
}

/// The host, which may be an IPv6 address in brackets, and the port or "".
std::pair<std::string_view, std::string_view> split_port(std::string_view text) {
    const std::size_t last = text.find_last_of(":]");
    if (last == npos || text[last] == ']') {
        return {text, {}};
    }
    return {text.substr(0, last), text.substr(last + 1)};
}

std::string origin_of(const UrlParts& parts) {
    const std::string scheme = to_lower(parts.scheme);
    const auto [host, port] = split_port(parts.host_and_port());
    const std::string_view usual_port = scheme == "https:" ? "443" : "80";
    return (scheme + "//" + to_lower(host) + ":").append(port.empty() ? usual_port : port);
}

/// One spelling for all the ways to write a URL's origin.
std::string comparable(std::string_view url) {
    const UrlParts parts = UrlParts::of(url);
    return parts.scheme.empty() ? std::string(url)
                                : origin_of(parts).append(url.substr(parts.path_start()));
}

/// Appends a path with its `.` and `..` segments worked out (RFC 3986, 5.2.4).
void append_path(std::string& url, std::string_view path) {
    if (!path.starts_with('.') && path.find("/.") == npos) {
        url += path;
        return;
    }
    if (path.starts_with('/')) {
        url += take_prefix(path, 1);
    }
    const std::size_t root = url.size();
    while (!path.empty()) {
        const auto segment = take_prefix(path, path.find('/'));
        const auto slash = take_prefix(path, 1);
        if (segment == ".." && url.size() > root) {
            url.pop_back();
            url.resize(std::max(root, url.rfind('/') + 1));
        } else if (segment != "." && segment != "..") {
            url.append(segment).append(slash);
        }
    }
}

} // namespace

UrlParts UrlParts::of(std::string_view text) {
    const auto scheme = take_prefix(text, is_url(text) ? text.find(':') + 1 : 0);
    const auto authority =
        take_prefix(text, text.starts_with("//") ? text.find_first_of("/?#", 2) : 0);
    UrlParts parts = from_path(text);
    parts.scheme = scheme;
    parts.authority = authority;
    return parts;
}

UrlParts UrlParts::from_path(std::string_view text) {
    auto located = take_prefix(text, text.find('#'));
    const auto path = take_prefix(located, located.find('?'));
    return {.path = path, .query = located, .fragment = text};
}

std::string_view UrlParts::login() const {
    const std::size_t at = authority.rfind('@');
    return at == npos ? std::string_view() : authority.substr(2, at - 2);
}

std::string_view UrlParts::host_and_port() const {
    const std::size_t last = authority.find_last_of("@/");
    return last == npos ? authority : authority.substr(last + 1);
}

std::string Url::shown() const {
    if (is_file()) {
        return printable(percent_decode(std::string_view(text_).substr(parts().path_start())));
    }
    const std::string bare = without_address_secrets(without_any_login(text_));
    return printable(std::string_view(bare).substr(0, bare.find_first_of("?#")));
}

bool Url::is_file() const {
    return to_lower(std::string_view(text_).substr(0, 5)) == "file:";
}

std::string Url::scheme() const {
    std::string_view written = parts().scheme;
    return to_lower(take_field(written, ':'));
}

std::string Url::host() const {
    return to_lower(split_port(parts().host_and_port()).first);
}

std::string Url::origin() const {
    return origin_of(parts());
}

std::string Url::filename() const {
    const auto path = parts().path;
    return percent_decode(path.substr(path.rfind('/') + 1));
}

std::filesystem::path Url::file_path() const {
    const std::string host = to_lower(parts().authority);
    std::string path = percent_decode(parts().path);
    const bool is_local = host.empty() || host == "//" || host == "//localhost";
    if (!is_file() || !is_local || path.find('\0') != npos) {
        throw Error(ErrorCode::invalid_input,
                    "`" + without_credentials(text_) + "` is not the address of a local file", {},
                    "write three slashes before an absolute path, as in `file:///data/wheels`");
    }
    return path;
}

std::optional<std::string> Url::path_below(const Url& base) const {
    const std::string prefix = comparable(without_final_slashes(base.text_));
    std::string rest = comparable(text_);
    if (prefix.empty() || !rest.starts_with(prefix) ||
        (rest.size() > prefix.size() && rest[prefix.size()] != '/')) {
        return std::nullopt;
    }
    rest.erase(0, prefix.size() + 1);
    return rest;
}

Url Url::operator/(std::string_view path) const {
    if (path.empty()) {
        return *this;
    }
    std::string_view query = text_;
    std::string url(without_final_slashes(take_prefix(query, query.find('?'))));
    url.append("/").append(path).append(query);
    return Url(std::move(url));
}

Url Url::with_suffix(std::string_view suffix) const {
    return Url(std::string(text_).insert(parts().path_start() + parts().path.size(), suffix));
}

Url Url::resolve(std::string_view reference) const {
    UrlParts target = UrlParts::of(reference);
    std::string merged;
    if (target.scheme.empty()) {
        const UrlParts from = parts();
        target.scheme = from.scheme;
        if (target.authority.empty()) {
            target.authority = from.authority;
            if (target.path.empty()) {
                target.path = from.path;
                target.query = target.query.empty() ? from.query : target.query;
            } else if (!target.path.starts_with('/')) {
                const bool bare_host = from.path.empty() && !from.authority.empty();
                merged = bare_host ? "/" : from.path.substr(0, from.path.rfind('/') + 1);
                merged += target.path;
                target.path = merged;
            }
        }
    }
    std::string url;
    url.reserve(target.scheme.size() + target.authority.size() + target.path.size() +
                target.query.size() + target.fragment.size());
    url.append(target.scheme).append(target.authority);
    append_path(url, target.path);
    url.append(target.query).append(target.fragment);
    return Url(std::move(url));
}

Url Url::without_login() const {
    return Url(without_credentials(text_));
}

Url Url::without_access() const {
    return Url(without_any_login(text_));
}

bool is_url(std::string_view text) {
    const std::size_t length = leading_word(text, "+-.").size();
    // One letter before the colon is a Windows drive.
    return length > 1 && is_letter(text.front()) && text.substr(length).starts_with(':');
}

std::size_t find_url(std::string_view text, std::size_t from) {
    return text.find("://", from);
}

bool holds_url(std::string_view text) {
    return find_url(text) != npos;
}

std::string_view without_final_slashes(std::string_view text) {
    return text.substr(0, text.find_last_not_of('/') + 1);
}

std::string_view without_git_prefix(std::string_view text) {
    return text.substr(text.starts_with("git+") ? 4 : 0);
}

std::string_view without_file_scheme(std::string_view text) {
    return text.substr(text.starts_with("file://") ? 7 : text.starts_with("file:") ? 5 : 0);
}

std::string without_fragment(std::string_view text) {
    return std::string(take_field(text, '#'));
}

std::string without_credentials(std::string_view text) {
    const std::size_t colon = find_url(text);
    if (colon == npos) {
        return std::string(text);
    }
    const UrlParts parts = UrlParts::of(text.substr(colon + 1));
    // The account of an SSH address, as in `git@host`, is no secret and is needed to connect.
    const bool is_account =
        text.substr(0, colon).ends_with("ssh") && parts.login().find(':') == npos;
    const std::size_t length = parts.authority.size() - 2 - parts.host_and_port().size();
    return std::string(text).erase(colon + 3, is_account ? 0 : length);
}

std::pair<std::string_view, std::string_view> split_revision(std::string_view text) {
    const std::size_t at = text.rfind('@');
    const bool is_in_path = at > text.find('/', find_url(text) + 3);
    const std::string_view url = take_prefix(text, is_in_path ? at : npos);
    return {url, text};
}

std::string file_url(const std::filesystem::path& path) {
    return "file://" + percent_encode(path.native(), "/");
}

std::string file_reference(const std::string& path) {
    return path.starts_with('/') ? file_url(path) : "file:" + percent_encode(path, "/");
}

std::string percent_decode(std::string_view text) {
    std::string decoded;
    decoded.reserve(text.size());
    while (!text.empty()) {
        decoded += take_prefix(text, text.find('%'));
        if (text.size() >= 3 && hex_digit_value(text[1]) >= 0 && hex_digit_value(text[2]) >= 0) {
            decoded += static_cast<char>(hex_digit_value(text[1]) * 16 + hex_digit_value(text[2]));
            text.remove_prefix(3);
        } else {
            decoded += take_prefix(text, 1);
        }
    }
    return decoded;
}

std::string percent_encode(std::string_view text, std::string_view keep) {
    constexpr std::string_view digits = "0123456789ABCDEF";
    std::string encoded;
    encoded.reserve(text.size());
    for (const char c : text) {
        if (is_alphanumeric(c) || c == '-' || c == '.' || c == '_' || c == '~' ||
            keep.find(c) != npos) {
            encoded += c;
        } else {
            const auto byte = static_cast<unsigned char>(c);
            encoded += {'%', digits[byte / 16], digits[byte % 16]};
        }
    }
    return encoded;
}

} // namespace lockstep
