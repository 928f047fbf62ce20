#include "fetch/http/urls.hpp"

#include "base/secrets.hpp"
#include "base/text.hpp"
#include "base/url.hpp"

#include <algorithm>

namespace lockstep::fetch {

namespace {

std::string_view without_final_slashes(std::string_view text) {
    while (text.ends_with('/')) {
        text.remove_suffix(1);
    }
    return text;
}

std::string comparable(std::string_view url) {
    if (!is_url(url)) {
        return std::string(url);
    }
    const auto parts = UrlParts::of(url);
    return parts.origin() + parts.path;
}

} // namespace

UrlParts UrlParts::of(std::string_view url) {
    UrlParts parts;
    const auto colon = std::min(url.find(':'), url.size());
    parts.scheme = to_lower(url.substr(0, colon));
    url.remove_prefix(std::min(colon + 1, url.size()));
    if (url.starts_with("//")) {
        const auto end = std::min(url.find_first_of("/?#", 2), url.size());
        auto authority = url.substr(2, end - 2);
        url.remove_prefix(end);
        if (const auto at = authority.rfind('@'); at != std::string_view::npos) {
            parts.userinfo = authority.substr(0, at);
            authority.remove_prefix(at + 1);
        }
        if (const auto last = authority.find_last_of(":]");
            last != std::string_view::npos && authority[last] == ':') {
            parts.port = authority.substr(last + 1);
            authority = authority.substr(0, last);
        }
        parts.host = to_lower(authority);
    }
    if (parts.port.empty()) {
        parts.port = parts.scheme == "https" ? "443" : "80";
    }
    parts.path = url;
    return parts;
}

bool is_file_url(std::string_view url) {
    return to_lower(url.substr(0, 5)) == "file:";
}

std::string_view without_fragment(std::string_view url) {
    return url.substr(0, url.find('#'));
}

std::string url_below(std::string_view base, std::string_view path) {
    if (path.empty()) {
        return std::string(base);
    }
    const auto query = std::min(base.find('?'), base.size());
    std::string url(without_final_slashes(base.substr(0, query)));
    return url.append("/").append(path).append(base.substr(query));
}

std::optional<std::string> path_below(std::string_view base, std::string_view url) {
    const auto prefix = comparable(without_final_slashes(base));
    const auto whole = comparable(url);
    if (prefix.empty() || !whole.starts_with(prefix)) {
        return std::nullopt;
    }
    if (whole.size() == prefix.size()) {
        return "";
    }
    if (whole[prefix.size()] != '/') {
        return std::nullopt;
    }
    return whole.substr(prefix.size() + 1);
}

std::string shown_url(std::string_view url) {
    if (is_file_url(url)) {
        return printable(percent_decode(UrlParts::of(url).path));
    }
    const auto bare = without_any_login(url);
    return printable(std::string_view(bare).substr(0, bare.find_first_of("?#")));
}

} // namespace lockstep::fetch
