#include "fetch/pypi/page_checks.hpp"

#include "base/text.hpp"
#include "fetch/http/failures.hpp"
#include "packages/pypi/wheel_name.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace lockstep::fetch {

namespace {

/// Whether no `close` follows the last `open`.
bool leaves_open(std::string_view html, std::string_view open, std::string_view close) {
    const auto last = html.rfind(open);
    return last != std::string_view::npos && html.find(close, last) == std::string_view::npos;
}

/// HTML lets a page leave out its closing tags, so they count only where nothing else marks its
/// end.
bool is_cut_page(std::string_view html, bool has_sure_end) {
    if (leaves_open(html, "<", ">")) {
        return true;
    }
    if (has_sure_end) {
        return false;
    }
    const auto text = to_lower(html);
    return !contains_any(text, {"</html", "</body"}) &&
           (contains_any(text, {"<!doctype", "<html", "<body"}) || leaves_open(text, "<a ", "</a"));
}

/// The first text outside tags, which is a page's title or heading.
std::string_view page_heading(std::string_view html) {
    while (!html.empty()) {
        if (const auto text = trim(take_field(html, '<')); !text.empty()) {
            return text.substr(0, text.find('\n'));
        }
        take_field(html, '>');
    }
    return {};
}

/// Indexes and web servers head their lists in a few well-known ways, or not at all.
bool is_empty_listing(std::string_view html) {
    const auto text = to_lower(html);
    const std::string_view heading = page_heading(text);
    if (heading.empty()) {
        return contains_any(text, {"<html", "<body"}) &&
               !contains_any(text, {"<script", "<img", "<iframe"});
    }
    return contains_any(text, {"pypi:repository-version"}) ||
           contains_any(heading, {"links for", "simple index", "index of /", "directory listing"});
}

} // namespace

bool is_package_file(std::string_view filename) {
    return filename.ends_with(".whl") || filename.ends_with(".egg") ||
           !pypi::sdist_ending(filename).empty();
}

void check_html_listing(std::string_view html, std::span<const pypi::IndexFile> files,
                        bool has_sure_end) {
    if (trim(html).empty()) {
        throw unusable_reply("the page is empty");
    }
    if (std::ranges::none_of(files, is_package_file, &pypi::IndexFile::filename) &&
        !is_empty_listing(html)) {
        const std::string_view heading = page_heading(html).substr(0, 60);
        throw unusable_reply(
            fmt::format("the page is no list of packages{}",
                        heading.empty() ? "" : "; it starts with `" + printable(heading) + "`"));
    }
    if (is_cut_page(html, has_sure_end)) {
        throw unusable_reply("the page is cut short");
    }
}

} // namespace lockstep::fetch
