#include "fetch/http/headers.hpp"

#include "base/text.hpp"
#include "fetch/http/curl_library.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace lockstep::fetch {

namespace {

constexpr std::uint64_t day = 86'400;

std::optional<std::int64_t> parse_date(const std::string& text) {
    const auto time = curl().getdate(text.c_str(), nullptr);
    return time < 0 ? std::nullopt : std::optional<std::int64_t>(time);
}

/// A file served in the second in which it was written can change again under the same date.
std::string settled_date(const ReplyHead& head) {
    auto text = head.header("last-modified");
    const auto modified = parse_date(text);
    const auto served = parse_date(head.header("date"));
    return modified && served && *modified < *served ? text : "";
}

} // namespace

std::optional<ContentRange> content_range(const ReplyHead& head) {
    const auto text = replace_all(replace_all(head.header("content-range"), "-", " "), "/", " ");
    const auto words = split_words(text);
    if (head.status != 206 || words.size() != 4 || words[0] != "bytes") {
        return std::nullopt;
    }
    const auto first = parse_unsigned(words[1]);
    const auto last = parse_unsigned(words[2]);
    const auto total = parse_unsigned(words[3]);
    if (!first || !last || !total || *first > *last || *last >= *total) {
        return std::nullopt;
    }
    return ContentRange{*first, *last + 1, *total};
}

std::optional<std::uint64_t> content_length(const ReplyHead& head) {
    return parse_unsigned(head.header("content-length"));
}

bool has_sure_end(const ReplyHead& head) {
    const auto encoding = to_lower(head.header("content-encoding"));
    return content_length(head) || !(encoding.empty() || encoding == "identity");
}

std::int64_t seconds_fresh(const ReplyHead& head) {
    std::uint64_t lifetime = 0;
    const auto control = to_lower(head.header("cache-control"));
    for (const auto part : split(control, ',')) {
        const auto directive = trim(part);
        if (directive == "no-cache" || directive == "no-store") {
            return 0;
        }
        if (constexpr std::string_view name = "max-age="; directive.starts_with(name)) {
            lifetime = parse_unsigned(directive.substr(name.size())).value_or(0);
        }
    }
    const auto age = std::min(parse_unsigned(head.header("age")).value_or(0), lifetime);
    return static_cast<std::int64_t>(std::min(lifetime - age, day));
}

std::optional<std::int64_t> retry_after(const ReplyHead& head, std::int64_t now) {
    const auto text = head.header("retry-after");
    if (const auto seconds = parse_unsigned(text)) {
        return static_cast<std::int64_t>(std::min(*seconds, 365 * day));
    }
    const auto date = parse_date(text);
    if (!date) {
        return std::nullopt;
    }
    return std::max<std::int64_t>(*date - parse_date(head.header("date")).value_or(now), 0);
}

std::string revalidation_header(const ReplyHead& head) {
    const auto tag = head.header("etag");
    // nginx makes its ETag of the file's time in seconds, which has the same flaw as the date.
    const auto served = parse_date(head.header("date"));
    if (!tag.empty() &&
        !(served && tag.find(fmt::format("\"{:x}-", *served)) != std::string::npos)) {
        return "If-None-Match: " + tag;
    }
    const auto date = settled_date(head);
    return date.empty() ? "" : "If-Modified-Since: " + date;
}

std::string strong_validator(const ReplyHead& head) {
    const auto tag = head.header("etag");
    return tag.empty() || tag.starts_with("W/") ? settled_date(head) : tag;
}

bool looks_like_web_page(std::string_view start) {
    if (start.starts_with("\xEF\xBB\xBF")) {
        start.remove_prefix(3);
    }
    const auto text = to_lower(trim(start.substr(0, 1024)));
    return text.starts_with('<') && contains_any(text, {"<!doctype html", "<html", "<head", "<body",
                                                        "<form", "<meta", "<script", "<title"});
}

bool looks_like_storage_denial(std::string_view start) {
    const auto text = trim(start);
    return text.empty() || text.starts_with('{') ||
           ((text.starts_with("<?xml") || text.starts_with("<Error")) &&
            !looks_like_web_page(text));
}

bool looks_like_login_page(std::string_view html) {
    const auto text = replace_all(replace_all(to_lower(html), "\"", ""), "'", "");
    return contains_any(text, {"type=password", "http-equiv=refresh", "samlrequest",
                               "<title>sign in", "<title>log in", "<title>login"});
}

} // namespace lockstep::fetch
