#include "interop/import/specs/requirement_lines.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "interop/import/specs/terminal_lines.hpp"

#include <algorithm>
#include <array>
#include <tuple>

namespace lockstep::interop {
namespace {

struct KnownOption {
    std::string_view name;
    bool takes_value = true;
    char letter = '\0';
};

constexpr std::array known_pip_options{
    KnownOption{"--requirement", true, 'r'},
    KnownOption{"--constraint", true, 'c'},
    KnownOption{"--editable", true, 'e'},
    KnownOption{"--index-url", true, 'i'},
    KnownOption{"--find-links", true, 'f'},
    KnownOption{"--config-settings", true, 'C'},
    KnownOption{"--extra-index-url"},
    KnownOption{"--hash"},
    KnownOption{"--no-binary"},
    KnownOption{"--only-binary"},
    KnownOption{"--trusted-host"},
    KnownOption{"--use-feature"},
    KnownOption{"--global-option"},
    KnownOption{"--install-option"},
    KnownOption{"--all-releases"},
    KnownOption{"--only-final"},
    KnownOption{"--no-index", false},
    KnownOption{"--pre", false},
    KnownOption{"--prefer-binary", false},
    KnownOption{"--require-hashes", false},
};

/// Like pip, takes any start of a long name that fits one option alone.
const KnownOption& pip_option_named(std::string_view written) {
    const std::string name = replace_all(to_lower(written), "--pypi-url", "--index-url");
    std::vector<const KnownOption*> fitting;
    std::vector<std::string> names;
    for (const KnownOption& option : known_pip_options) {
        if (option.name == name || (written.size() == 2 && written[1] == option.letter)) {
            return option;
        }
        if (name.size() > 2 && option.name.starts_with(name)) {
            fitting.push_back(&option);
        }
        names.emplace_back(option.name);
    }
    if (fitting.size() == 1) {
        return *fitting.front();
    }
    const auto close = nearest(name, names);
    throw Error(ErrorCode::invalid_input,
                "`" + std::string(written) + "` is not an option of a requirements file", {},
                close ? "did you mean `" + *close + "`?" : "pip refuses it too; remove it");
}

/// The first word as a shell reads it, and the rest. A backslash escapes only a space, since
/// Windows has it in paths.
std::pair<std::string, std::string> first_shell_word(std::string_view text) {
    std::string word;
    char quote = '\0';
    std::size_t at = 0;
    for (; at < text.size() && (quote != '\0' || text[at] != ' '); ++at) {
        if (text[at] == quote) {
            quote = '\0';
        } else if (quote == '\0' && (text[at] == '"' || text[at] == '\'')) {
            quote = text[at];
        } else {
            at += text.substr(at).starts_with("\\ ") ? 1 : 0;
            word += text[at];
        }
    }
    if (quote != '\0') {
        throw Error(ErrorCode::invalid_input, "a quotation mark is never closed");
    }
    return {word, std::string(trim(text.substr(at)))};
}

PipOption parse_pip_option(std::string_view text) {
    const bool is_long = text.starts_with("--");
    const std::string_view name = text.substr(0, is_long ? text.find_first_of(" =") : 2);
    if (trim(name) == "-") {
        throw Error(ErrorCode::invalid_input, "a requirements file has no `-` before a package", {},
                    "remove it; in an environment.yml, put the list below `dependencies:`");
    }
    const KnownOption& known = pip_option_named(name);
    std::string_view rest = trim(text.substr(name.size()));
    PipOption option{.name = std::string(known.name)};
    if (!known.takes_value) {
        option.surplus = rest;
        return option;
    }
    rest = trim(rest.substr(rest.starts_with('=') ? 1 : 0));
    if (known.letter == 'e' && rest.find_first_of("\"'") != 0) {
        option.value = replace_all(rest, "\\ ", " ");
    } else {
        std::tie(option.value, option.surplus) = first_shell_word(rest);
    }
    if (option.value.empty()) {
        throw Error(ErrorCode::invalid_input, "`" + std::string(name) + "` needs a value after it");
    }
    return option;
}

/// Where the next word that starts with a dash is, outside quotes.
std::size_t next_pip_option(std::string_view text) {
    char quote = '\0';
    for (std::size_t at = 1; at < text.size(); ++at) {
        if (quote != '\0') {
            quote = text[at] == quote ? '\0' : quote;
        } else if (text[at] == '"' || text[at] == '\'') {
            quote = text[at];
        } else if (text[at] == '-' && text[at - 1] == ' ') {
            return at;
        }
    }
    return text.size();
}

std::string without_pip_comment(std::string_view physical) {
    std::string line = replace_all(without_colours(physical), "\u00a0", " ");
    std::ranges::replace_if(line, is_space, ' ');
    line.resize(line.starts_with('#') ? 0 : std::min(line.find(" #"), line.size()));
    line.resize(line.find_last_not_of(' ') + 1);
    return line;
}

} // namespace

std::vector<RequirementLine> requirement_lines(std::string_view text) {
    std::vector<RequirementLine> lines;
    bool continues = false;
    unsigned number = 0;
    for (const std::string_view physical : split(text, '\n')) {
        ++number;
        if (!continues) {
            lines.push_back({.number = number});
        }
        const std::string line = without_pip_comment(physical);
        continues = line.ends_with('\\');
        lines.back().text += line.substr(0, line.size() - (continues ? 1 : 0));
    }
    for (RequirementLine& line : lines) {
        line.text = std::string(trim(line.text));
    }
    std::erase_if(lines, [](const RequirementLine& line) {
        return line.text.empty() || is_terminal_line(line.text);
    });
    return lines;
}

PipLine PipLine::parse(std::string_view text) {
    PipLine line;
    while (!text.empty()) {
        const std::size_t end = next_pip_option(text);
        if (text.starts_with('-')) {
            line.options.push_back(parse_pip_option(trim(text.substr(0, end))));
        } else {
            line.requirement = trim(text.substr(0, end));
        }
        text.remove_prefix(end);
    }
    return line;
}

} // namespace lockstep::interop
