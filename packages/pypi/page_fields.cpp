#include "packages/pypi/page_fields.hpp"

#include "base/error.hpp"
#include "base/scanner.hpp"
#include "base/url.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace lockstep::pypi {
namespace {

bool has_scheme(std::string_view url, std::string_view scheme) {
    return equals_ignoring_case(url.substr(0, scheme.size()), scheme);
}

} // namespace

Url link_address(std::string_view link, const Url& base, std::string_view page_url) {
    link = trim(link);
    link = link.substr(0, link.find('#'));
    if (link.empty()) {
        return {};
    }
    Url address = base.resolve(link);
    const std::string& url = address.reveal();
    const bool is_remote = has_scheme(url, "https://") || has_scheme(url, "http://");
    if (!is_remote && !(has_scheme(url, "file:") && has_scheme(page_url, "file:"))) {
        return {};
    }
    // Directory listings leave spaces and accents as they are, which no request line may hold.
    const auto needs_escape = [](unsigned char c) { return c <= ' ' || c > '~'; };
    if (std::ranges::any_of(url, needs_escape)) {
        return Url(percent_encode(url, url_punctuation));
    }
    return address;
}

bool is_plain_filename(std::string_view name) {
    constexpr std::size_t longest = 255;
    const auto is_forbidden = [](char c) { return c == '/' || c == '\\' || is_control(c); };
    return !name.empty() && name.size() <= longest && name != "." && name != ".." &&
           std::ranges::none_of(name, is_forbidden);
}

std::optional<Sha256> digest_field(std::string_view hex) {
    return is_hex_digest(hex, 64) ? std::optional(Sha256::parse(hex)) : std::nullopt;
}

std::optional<Sha256> named_digest_field(std::string_view pairs) {
    constexpr std::string_view key = "sha256=";
    while (!pairs.empty()) {
        const auto pair = take_field(pairs, '&');
        if (equals_ignoring_case(pair.substr(0, key.size()), key)) {
            return digest_field(pair.substr(key.size()));
        }
    }
    return std::nullopt;
}

std::optional<Timestamp> time_field(std::string_view text) {
    if (text.empty()) {
        return std::nullopt;
    }
    try {
        return Timestamp::parse(text);
    } catch (const Error&) {
        return std::nullopt;
    }
}

void check_api_version(std::string_view version, std::string_view page_url) {
    version = trim(version);
    if (!version.empty() && version.substr(0, version.find('.')) != "1") {
        throw Error(ErrorCode::invalid_source,
                    "cannot read the index page " + in_backticks(page_url),
                    {fmt::format("it uses version {} of the index API, and lockstep knows 1.x",
                                 in_backticks(version))},
                    "update lockstep");
    }
}

} // namespace lockstep::pypi
