#include "cli/frame/parser.hpp"

#include "base/lists.hpp"
#include "base/program.hpp"
#include "base/text.hpp"
#include "cli/frame/habits.hpp"
#include "cli/frame/help.hpp"

#include <CLI/CLI.hpp>
#include <fmt/format.h>

namespace lockstep::cli {
namespace {

using Words = std::vector<std::string>;

Error mistake(const CommandLine& line, const std::string& summary, const std::string& word = {},
              const std::vector<std::string>& known = {}) {
    const auto near = word.empty() ? std::nullopt : nearest(word, known);
    return {ErrorCode::usage,
            summary,
            {},
            near ? fmt::format("did you mean `{}`?", *near)
                 : fmt::format("see `{} --help`", line.path)};
}

/// What to do with a word that the command does not know, if it was given a script, or "".
std::string instead_of_script_argument(const CommandLine& line) {
    const bool has_script = std::ranges::any_of(line.options, [](const Option& option) {
        return option.name == "--script" && !option.values().empty();
    });
    return has_script ? "a script's own arguments go last, after `--`" : "";
}

Error with_advice(const Error& error, const std::string& advice) {
    return advice.empty() ? error : error.with_hint(advice);
}

Error unknown_command(const CommandLine& line, const Words& words) {
    const std::string advice = instead_of_script_argument(line);
    return with_advice(mistake(line, fmt::format("`{}` has no command `{}`", line.path, words[0])),
                       advice.empty() ? instead_of_command(*line.command, words) : advice);
}

/// Leads from `bench --threads 1,2` to `bench speed --threads 1,2`.
void check_for_missing_subcommand(const CommandLine& line, const Words& words,
                                  const Words& leftovers) {
    if (!line.command->run || leftovers.empty()) {
        return;
    }
    const std::string word(split(leftovers[0], '=')[0]);
    for (const Command& command : line.command->subcommands) {
        if (word.starts_with('-') &&
            contains(transformed(command.options, &Option::long_name), word)) {
            throw Error(ErrorCode::usage, fmt::format("`{}` has no option `{}`", line.path, word),
                        {fmt::format("it is an option of `{} {}`", line.path, command.name)},
                        fmt::format("run `{} {} {}`", line.path, command.name,
                                    join(transformed(words, shell_quote), " ")));
        }
    }
}

void check_leftovers(const CommandLine& line, Words leftovers) {
    std::erase(leftovers, "--");
    if (leftovers.empty()) {
        return;
    }
    const std::string word(split(leftovers[0], '=')[0]);
    if (word.starts_with('-')) {
        const Words known = transformed(line.options, &Option::long_name);
        const Error error =
            mistake(line, fmt::format("`{}` has no option `{}`", line.path, word), word, known);
        throw with_advice(error,
                          instead_of_option(*line.command, word) +
                              (nearest(word, known) ? "" : instead_of_script_argument(line)));
    }
    const Error error =
        mistake(line, fmt::format("`{}` did not expect `{}`", line.path, leftovers[0]));
    throw with_advice(error, instead_of_naming(*line.command, leftovers[0]));
}

void check_values(CommandLine& line, const Option& option, const Words& typed) {
    const std::string name = option.long_name();
    if (typed.empty() && option.is_required) {
        throw mistake(line, fmt::format("`{}` needs {}: {}", line.path, name, option.help));
    }
    for (const std::string& value : typed) {
        if (!option.choices.empty() && !contains(option.choices, value)) {
            throw mistake(line,
                          fmt::format("`{}` takes {}, not `{}`", name,
                                      list_in_words(option.choices, "or"), value),
                          value, option.choices);
        }
    }
    if (std::holds_alternative<fs::path*>(option.variable) && !typed.empty() &&
        typed.back().empty()) {
        line.empty_path = Error(ErrorCode::usage, fmt::format("`{}` is empty", name), {},
                                "if it came from a variable, check that it is set");
    }
}

CLI::Option* declare(CLI::App& app, const Option& option) {
    if (option.is_flag()) {
        return app.add_flag(option.name)->disable_flag_override();
    }
    CLI::Option* declared = app.add_option(option.name);
    if (option.is_positional() && option.is_list()) {
        declared->expected(0, -1)->allow_extra_args();
    }
    if (!option.is_positional() || option.is_list()) {
        declared->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    }
    return declared;
}

/// What CLI11 makes of the words for one command.
struct Parsed {
    const Command* subcommand = nullptr;
    std::size_t place = 0;    ///< of the subcommand's name among the words
    std::vector<Words> typed; ///< for each option
    Words leftovers;
    Words strangers; ///< a word that names no subcommand, and all after it
};

Parsed parse_level(const CommandLine& line, Words words) {
    Parsed parsed{.typed = std::vector<Words>(line.options.size())};
    CLI::App app("", line.path);
    app.allow_extras()->require_subcommand(0, 1)->set_help_flag();
    bool takes_rest = line.options.back().takes_rest;
    // Beside subcommands, the rest starts only at `--`.
    if (takes_rest && !line.command->subcommands.empty()) {
        const auto dashes = std::ranges::find(words, "--");
        parsed.typed.back().assign(dashes == words.end() ? dashes : dashes + 1, words.end());
        words.erase(dashes, words.end());
        takes_rest = false;
    }
    // In this mode CLI11 leaves every word untouched from the first that it does not know.
    app.prefix_command(takes_rest);
    std::vector<const CLI::Option*> declared;
    for (const Option& option : line.options) {
        if (!option.takes_rest) {
            declared.push_back(declare(app, option));
        }
    }
    for (const Command& command : line.command->subcommands) {
        Words names = command.aliases;
        names.push_back(command.name);
        for (const std::string& name : names) {
            // Declaring all commands would slow every start down.
            if (contains(words, name)) {
                app.add_subcommand(name)->prefix_command()->preparse_callback(
                    [&](std::size_t left) {
                        parsed.subcommand = &command;
                        parsed.place = words.size() - left - 1;
                    });
            }
        }
    }
    if (!line.command->subcommands.empty()) {
        app.positionals_at_end()->add_option("COMMAND", parsed.strangers);
    }
    try {
        app.parse(Words(words.rbegin(), words.rend()));
    } catch (const CLI::ParseError& error) {
        throw mistake(line, error.what());
    }
    std::ranges::transform(declared, parsed.typed.begin(),
                           [](const CLI::Option* option) { return option->results(); });
    parsed.leftovers = app.remaining();
    Words& left = parsed.leftovers;
    if (takes_rest && !left.empty() &&
        (left[0] == "--" || left[0] == "-" || !left[0].starts_with('-'))) {
        parsed.typed.back().assign(left.begin() + (left[0] == "--" ? 1 : 0), left.end());
        left.clear();
    }
    return parsed;
}

/// Options may stand before a command's name too, so each level reads all words but the names.
void parse_into(CommandLine& line, Words words, Invocation& invocation) {
    const Options shared = invocation.shared_options();
    line.options = joined({shared, line.command->options});
    const Parsed parsed = parse_level(line, words);
    if (parsed.subcommand != nullptr) {
        line.command = parsed.subcommand;
        line.path += " " + parsed.subcommand->name;
        words.erase(words.begin() + static_cast<std::ptrdiff_t>(parsed.place));
        parse_into(line, std::move(words), invocation);
        return;
    }
    if (line.command->name.empty() && !parsed.strangers.empty() && parsed.strangers[0] == "help") {
        words.at(words.size() - std::min(parsed.strangers.size(), words.size())) = "--help";
        parse_into(line, std::move(words), invocation);
        return;
    }
    for (std::size_t i = 0; i < line.options.size(); ++i) {
        if (!parsed.typed[i].empty()) {
            line.options[i].assign(parsed.typed[i]);
        }
    }
    line.is_closed = !parsed.strangers.empty() ||
                     (line.options.back().takes_rest && !parsed.typed.back().empty());
    if (invocation.wants_version) {
        line.reply = fmt::format("lockstep {}\n", program_version());
        return;
    }
    check_for_missing_subcommand(line, words, parsed.leftovers);
    if (!parsed.strangers.empty()) {
        throw unknown_command(line, parsed.strangers);
    }
    check_leftovers(line, parsed.leftovers);
    if (invocation.wants_help || !line.command->run) {
        line.reply = help_text(line.path, *line.command, shared);
        return;
    }
    for (std::size_t i = 0; i < line.options.size(); ++i) {
        check_values(line, line.options[i], parsed.typed[i]);
    }
}

} // namespace

CommandLine parse_command_line(const Command& program, const std::vector<std::string>& words,
                               Invocation& invocation) {
    CommandLine line{.command = &program};
    try {
        parse_into(line, words, invocation);
    } catch (const Error& error) {
        line.mistake = error;
        invocation.console.json = invocation.console.json || contains(words, "--json");
    }
    return line;
}

} // namespace lockstep::cli
