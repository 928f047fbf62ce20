#include "cli/frame/help.hpp"

#include "base/text.hpp"

#include <fmt/format.h>

namespace lockstep::cli {
namespace {

constexpr std::size_t label_width = 26;
constexpr std::size_t line_width = 100;

std::string entry(const std::string& label, std::string_view description) {
    std::string text = "  " + label;
    std::size_t column = text.size();
    bool first = true;
    for (const std::string_view word : split_words(description)) {
        if (first ? column + 2 > label_width : column + 1 + word.size() > line_width) {
            text += '\n';
            column = 0;
        }
        const std::size_t gap = column < label_width ? label_width - column : 1;
        text.append(gap, ' ').append(word);
        column += gap + word.size();
        first = false;
    }
    return text + "\n";
}

std::string option_entry(const Option& option) {
    const bool named_value = !option.is_flag() && !option.is_positional();
    const std::string value = option.value_name.empty() ? "VALUE" : option.value_name;
    return entry(replace_all(option.name, ",", ", ") + (named_value ? " " + value : ""),
                 option.choices.empty()
                     ? option.help
                     : fmt::format("{}: {}", option.help, list_in_words(option.choices, "or")));
}

std::string usage(const std::string& path, const Command& command) {
    std::string text = fmt::format("Usage: {} [OPTIONS]", path);
    for (const Option& option : command.options) {
        if (option.is_positional()) {
            const std::string word = option.name + (option.is_list() ? "..." : "");
            const char* dashes = option.takes_rest && !command.subcommands.empty() ? "-- " : "";
            text += option.is_required ? " " + word : fmt::format(" [{}{}]", dashes, word);
        }
    }
    if (!command.subcommands.empty()) {
        text += command.run ? " [COMMAND]" : " COMMAND";
    }
    return text + "\n";
}

} // namespace

std::string help_text(const std::string& path, const Command& command, const Options& shared) {
    std::string text = fmt::format("{}\n\n{}", command.summary, usage(path, command));
    text += command.subcommands.empty() ? "" : "\nCommands:\n";
    for (const Command& subcommand : command.subcommands) {
        const std::string also =
            subcommand.aliases.empty() ? "" : ", " + join(subcommand.aliases, ", ");
        text += entry(subcommand.name + also, subcommand.summary);
    }
    text += command.options.empty() ? "" : "\nOptions:\n";
    for (const Option& option : command.options) {
        text += option_entry(option);
    }
    text += "\nShared options:\n";
    for (const Option& option : shared) {
        text += option_entry(option);
    }
    return command.details.empty() ? text : fmt::format("{}\n{}\n", text, trim(command.details));
}

} // namespace lockstep::cli
