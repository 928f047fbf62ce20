#include "base/url.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

#include <algorithm>

namespace lockstep {
namespace {

constexpr auto npos = std::string_view::npos;

/// The five parts of RFC 3986, each with its delimiter, so that an absent part is empty.
struct UrlParts {
    std::string_view scheme;
    std::string_view authority;
    std::string_view path;
    std::string_view query;
    std::string_view fragment;
};

std::string_view take_prefix(std::string_view& text, std::size_t length) {
    const auto prefix = text.substr(0, length);
    text.remove_prefix(prefix.size());
    return prefix;
}

UrlParts split_url(std::string_view url) {
    UrlParts parts;
    if (is_url(url)) {
        parts.scheme = take_prefix(url, url.find(':') + 1);
    }
    auto located = take_prefix(url, url.find('#'));
    parts.fragment = url;
    parts.path = take_prefix(located, located.find('?'));
    parts.query = located;
    if (parts.path.starts_with("//")) {
        parts.authority = take_prefix(parts.path, parts.path.find('/', 2));
    }
    return parts;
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

bool is_url(std::string_view text) {
    std::size_t length = 0;
    while (length < text.size() && (is_alphanumeric(text[length]) || text[length] == '+' ||
                                    text[length] == '-' || text[length] == '.')) {
        ++length;
    }
    // One letter before the colon is a Windows drive.
    return length > 1 && is_letter(text.front()) && text.substr(length).starts_with(':');
}

std::string resolve_url(std::string_view base, std::string_view reference) {
    UrlParts target = split_url(reference);
    std::string merged;
    if (target.scheme.empty()) {
        const UrlParts from = split_url(base);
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
    return url;
}

std::string url_filename(std::string_view url) {
    const auto path = split_url(url).path;
    return percent_decode(path.substr(path.rfind('/') + 1));
}

std::string without_credentials(std::string_view url) {
    const auto marker = url.find("://");
    if (marker == npos) {
        return std::string(url);
    }
    const auto scheme = take_prefix(url, marker + 3);
    const auto authority = url.substr(0, url.find_first_of("/?#"));
    const auto at = authority.rfind('@');
    // The account of an SSH address, as in `git@host`, is no secret and is needed to connect.
    const bool is_account = scheme.ends_with("ssh://") && authority.find(':') > at;
    if (at != npos && !is_account) {
        url.remove_prefix(at + 1);
    }
    return std::string(scheme).append(url);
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

std::string file_url(const std::filesystem::path& path) {
    return "file://" + percent_encode(path.native(), "/");
}

std::filesystem::path file_url_path(std::string_view url) {
    const UrlParts parts = split_url(url);
    const std::string host = to_lower(parts.authority);
    std::string path = percent_decode(parts.path);
    const bool is_local = host.empty() || host == "//" || host == "//localhost";
    if (to_lower(parts.scheme) != "file:" || !is_local || path.find('\0') != npos) {
        throw Error(ErrorCode::invalid_input,
                    "`" + without_credentials(url) + "` is not the address of a local file", {},
                    "write three slashes before an absolute path, as in `file:///data/wheels`");
    }
    return path;
}

} // namespace lockstep
