#include "interop/import/specs/terminal_lines.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "packages/pypi/version.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::interop {
namespace {

bool is_tool_notice(std::string_view line) {
    return starts_with_any(line, {"[notice]", "warning: ", "deprecation: ",
                                  "you are using pip version ", "you should consider upgrading ",
                                  "note: you may need to restart ", "using python "});
}

/// `(env) me@host:~$`, `[me@host ~]#`, `PS C:\Users\me>`, `me@host ~ %` or zsh's arrows.
bool is_prompt(std::string_view text) {
    if (text.empty() || contains_any(text, {"://", " @ ", "=", ": "})) {
        return false;
    }
    const bool names_place =
        text.size() == 1 || text.starts_with('(') || contains_any(text, {"@", ":\\", "ps /"});
    return text.ends_with('$') || text.ends_with("❯") ||
           (contains_any(text, {"➜"}) && !contains_any(text, {" install "})) ||
           (names_place && contains(std::string_view("#%>"), text.back()));
}

/// The prompt before it may have any shape, since no list of packages has such words.
bool runs_listing(std::string line) {
    std::ranges::replace_if(
        line, [](char c) { return contains(std::string_view("$#%>!/\\"), c); }, ' ');
    const auto words = split_words(line);
    for (std::size_t i = 0; i + 1 < words.size() && words[i].find_first_of("=\"'") == line.npos;
         ++i) {
        const std::string_view tool = words[i].substr(0, words[i].find_first_of("3."));
        const bool is_conda = tool == "conda" || tool == "mamba" || tool == "micromamba";
        const std::string_view verb = words[i + 1];
        if ((tool == "pip" && (verb == "freeze" || verb == "list")) ||
            (is_conda && (verb == "list" || verb == "export" ||
                          (verb == "env" && contains(words, "export"))))) {
            return true;
        }
    }
    return false;
}

/// The commands that people run just before a listing, or in its place.
bool runs_preparation(std::string_view line) {
    return starts_with_any(command_at_prompt(line),
                           {"cat ", "type ", "cd ", "source ", "module ", "conda activate ",
                            "mamba activate ", "micromamba activate "});
}

} // namespace

std::string without_colours(std::string_view text) {
    std::string plain;
    for (std::size_t at = 0; at < text.size(); ++at) {
        const std::size_t end = text.substr(at).starts_with("\x1b[")
                                    ? text.find_first_not_of("0123456789;", at + 2)
                                    : text.npos;
        if (end != text.npos && (text[end] == 'm' || text[end] == 'K')) {
            at = end;
        } else {
            plain += text[at];
        }
    }
    return plain;
}

std::string_view command_at_prompt(std::string_view line) {
    constexpr std::size_t longest_prompt = 300;
    for (std::size_t at = 1; at < std::min(line.size(), longest_prompt); ++at) {
        if ((line[at] == ' ' || line[at - 1] == '>') && is_prompt(line.substr(0, at))) {
            return trim(line.substr(at));
        }
    }
    return {};
}

bool is_terminal_line(std::string_view line) {
    const std::string lower = to_lower(trim(line));
    if (lower.starts_with('-') || lower.starts_with('#')) {
        return false;
    }
    return is_tool_notice(lower) || is_prompt(lower) || runs_listing(lower) ||
           runs_preparation(lower);
}

std::string without_terminal_lines(std::string_view text) {
    const auto kept = [](std::string_view line) {
        return std::string(!line.starts_with(' ') && is_terminal_line(line) ? "" : line);
    };
    return join(transformed(split(text, '\n'), kept), "\n");
}

std::string python_named_by_uv(std::string_view text) {
    for (const std::string_view line : split(text, '\n')) {
        const std::string lower = to_lower(trim(line));
        if (!lower.starts_with("using python ")) {
            continue;
        }
        const auto version = pypi::Version::try_parse(split_words(lower).at(2));
        if (version && version->number(0) == 3 && version->release_size() > 1) {
            return fmt::format("3.{}", version->number(1));
        }
    }
    return "";
}

} // namespace lockstep::interop
