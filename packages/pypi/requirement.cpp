#include "packages/pypi/requirement.hpp"

#include "base/lists.hpp"
#include "base/url.hpp"
#include "packages/pypi/grammar.hpp"
#include "packages/pypi/name.hpp"

#include <fmt/format.h>

namespace lockstep::pypi {
namespace {

std::string read_name(Scanner& in, std::string_view what) {
    in.skip_spaces();
    const auto name = in.take_while(is_name_character);
    if (name.empty()) {
        in.expected(what);
    }
    if (!is_valid_name(name)) {
        in.fail(in_backticks(name) + " does not start and end with a letter or a digit");
    }
    in.skip_spaces();
    return normalize_name(name);
}

/// Fails for text that is something other than a requirement, before any of it is read.
void reject_lookalikes(const Scanner& in) {
    const auto text = trim(in.rest());
    const auto head = text.substr(0, text.find_first_of(" @;[<>="));
    if (text.starts_with('-')) {
        in.fail("this is an option, not a package", "give only a package, as in `torch==2.10.0`");
    }
    if (head.find("::") != std::string_view::npos && !holds_url(head)) {
        in.fail("`channel::name` is conda's syntax", "list this package under `conda`");
    }
    if (head.starts_with('.') || is_one_of('/', head) || head.ends_with(".whl")) {
        in.fail("an address or a path needs the package's name before it",
                "write " + in_backticks(fmt::format("NAME @ {}", text)));
    }
    for (const std::string_view command : {"pip install ", "pip3 install ", "conda install "}) {
        if (text.starts_with(command)) {
            in.fail("this is a command, not a package",
                    "give only the package: " + in_backticks(text.substr(command.size())));
        }
    }
}

std::vector<std::string> read_extras(Scanner& in, Strictness strictness) {
    std::vector<std::string> extras;
    if (!in.accept("[")) {
        return extras;
    }
    in.skip_spaces();
    for (bool more = in.peek() != ']'; more;) {
        extras.push_back(read_name(in, "the name of an extra"));
        more = in.accept(",");
        in.skip_spaces();
        more = more && !(strictness == Strictness::lenient && in.peek() == ']');
    }
    if (!in.accept("]")) {
        in.expected("a comma or `]`");
    }
    in.skip_spaces();
    return sort_unique(std::move(extras));
}

std::string read_url(Scanner& in, const std::string& name, Strictness strictness) {
    in.skip_spaces();
    const std::size_t start = in.position();
    auto url = in.take_while([](char c) { return c != ' ' && !is_control(c); });
    if (url.ends_with(';') && !trim(in.rest()).empty() && trim(in.rest()).front() != ';') {
        if (strictness == Strictness::strict) {
            in.fail("the `;` reads as a part of the address", "put a space before the `;`");
        }
        url.remove_suffix(1);
        in.move_to(start + url.size());
    }
    if (url.empty()) {
        in.expected("an address");
    }
    if (is_digit(url.front()) && Version::try_parse(url)) {
        in.fail("`@` goes before an address, not a version",
                "write " + in_backticks(fmt::format("{}=={}", name, url)));
    }
    return std::string(url);
}

SpecifierSet read_versions(Scanner& in, Strictness strictness) {
    if (in.accept("(")) {
        SpecifierSet specifiers = read_specifiers(in, strictness);
        if (!in.accept(")")) {
            in.expected("a comma or `)`");
        }
        return specifiers;
    }
    if (is_letter(in.peek()) || in.peek() == ',') {
        in.expected("a version such as `==1.0`, or the end",
                    "give each package as an entry of its own");
    }
    return read_specifiers(in, strictness);
}

} // namespace

Requirement Requirement::parse(std::string_view text, Strictness strictness) {
    Scanner in(text, "requirement");
    if (strictness == Strictness::strict) {
        reject_lookalikes(in);
    }
    Requirement requirement;
    requirement.name = read_name(in, "a package name");
    requirement.extras = read_extras(in, strictness);
    if (in.accept("@")) {
        requirement.url = read_url(in, requirement.name, strictness);
    } else {
        requirement.specifiers = read_versions(in, strictness);
    }
    in.skip_spaces();
    if (in.accept(";")) {
        if (strictness == Strictness::strict || !trim(in.rest()).empty()) {
            requirement.marker = read_marker(in);
        }
    } else if (!in.at_end()) {
        in.expected("`;` or the end", requirement.url.empty()
                                          ? "give each package as an entry of its own"
                                          : "write a space in an address as `%20`");
    }
    return requirement;
}

std::string Requirement::str() const {
    std::string text = str_without_marker();
    if (!marker.empty()) {
        text.append(url.empty() ? "; " : " ; ").append(marker.str());
    }
    return text;
}

std::string Requirement::str_without_marker() const {
    std::string text = name;
    if (!extras.empty()) {
        text.append("[").append(join(extras, ",")).append("]");
    }
    return text + (url.empty() ? specifiers.str() : " @ " + url);
}

void disarm_variables(std::vector<Requirement>& requirements) {
    for (Requirement& requirement : requirements) {
        requirement.url = replace_all(requirement.url, "${", "%24%7B");
    }
}

} // namespace lockstep::pypi
