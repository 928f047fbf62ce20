#include "cli/parser.hpp"

#include "base/program.hpp"
#include "base/text.hpp"
#include "cli/help.hpp"
#include "cli/outline.hpp"

#include <CLI/CLI.hpp>
#include <fmt/format.h>

namespace lockstep::cli {
namespace {

using Takes = Option::Takes;

constexpr const char* description =
    "Installs Python packages and PyTorch identically on every machine, from one lock file.";
constexpr const char* first_steps = R"(First steps:
  lockstep init torch==2.10.0     start a project in this folder
  lockstep run python train.py    install it, and run a program with it

`lockstep COMMAND --help` explains a command.)";

CLI::Option* declare(CLI::App& app, const Option& option) {
    if (option.takes == Takes::nothing) {
        return app.add_flag(option.name)->disable_flag_override();
    }
    CLI::Option* declared = app.add_option(option.name);
    if (option.is_positional() && option.takes != Takes::one) {
        declared->expected(0, -1)->allow_extra_args();
    }
    if (!option.is_positional() || option.takes != Takes::one) {
        declared->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    }
    return declared;
}

Error mistake(const Outline& outline, const std::string& summary, const std::string& word = {},
              const std::vector<std::string>& known = {}) {
    const auto near = word.empty() ? std::nullopt : nearest(word, known);
    return {ErrorCode::usage,
            summary,
            {},
            near ? fmt::format("did you mean `{}`?", *near)
                 : fmt::format("see `{} --help`", outline.path)};
}

/// What to do in place of an option of `pip install` or `conda env create`, or "".
std::string instead_of_foreign_option(const Outline& outline, const std::string& word) {
    const std::string command = outline.command != nullptr ? outline.command->name : "";
    if (command != "add" && command != "sync" && command != "init" && command != "import") {
        return "";
    }
    if (word == "-r" || word.starts_with("--requirement") || word == "-f" || word == "--file") {
        return "to add what a file lists, run `lockstep import FILE`";
    }
    return word == "-e" || word == "--editable" ? "run `lockstep add -e FOLDER`" : "";
}

/// What to do in place of another tool's command, or "".
std::string instead_of_foreign_command(const std::string& word) {
    static const std::map<std::string, std::string> ours{
        {"activate", "eval \"$(lockstep shell-hook)\""},
        {"shell", "eval \"$(lockstep shell-hook)\""},
        {"create", "lockstep init"},
        {"freeze", "lockstep export --format requirements"},
        {"python", "lockstep run python"},
        {"uninstall", "lockstep remove"},
        {"update", "lockstep lock --upgrade"},
        {"upgrade", "lockstep lock --upgrade"}};
    const auto found = ours.find(word);
    return found == ours.end() ? "" : fmt::format("run `{}`", found->second);
}

/// What to do in place of giving a package's name to a command that takes none, or "".
std::string instead_of_naming(const Outline& outline, const std::string& word) {
    const std::string command = outline.command != nullptr ? outline.command->name : "";
    if (command == "sync") {
        return fmt::format("it installs what is locked; to add a package, run `lockstep add {}`",
                           shell_quote(word));
    }
    return command == "lock"
               ? fmt::format("to upgrade one package, run `lockstep lock --upgrade-package {}`",
                             shell_quote(word))
               : "";
}

Error with_advice(const Error& error, const std::string& advice) {
    return advice.empty() ? error : error.with_hint(advice);
}

void check_leftovers(const Outline& outline, std::vector<std::string> leftovers) {
    std::vector<std::string> known;
    if (!outline.unknown_command.empty()) {
        for (const Command& command : *outline.choices) {
            known.push_back(command.name);
        }
        const std::string& word = outline.unknown_command;
        throw with_advice(mistake(outline,
                                  fmt::format("`{}` has no command `{}`", outline.path, word), word,
                                  known),
                          outline.command == nullptr ? instead_of_foreign_command(word) : "");
    }
    std::erase(leftovers, "--");
    if (leftovers.empty()) {
        return;
    }
    const std::string word(split(leftovers[0], '=')[0]);
    if (word.starts_with('-')) {
        std::transform(outline.options.begin(), outline.options.end(), std::back_inserter(known),
                       key_of);
        const Error error = mistake(
            outline, fmt::format("`{}` has no option `{}`", outline.path, word), word, known);
        throw with_advice(error, instead_of_foreign_option(outline, word));
    }
    const Error error =
        mistake(outline, fmt::format("`{}` did not expect `{}`", outline.path, leftovers[0]));
    throw with_advice(error, instead_of_naming(outline, leftovers[0]));
}

void check_values(const Outline& outline, const Arguments& arguments) {
    for (const Option& option : outline.options) {
        const auto given = arguments.find(key_of(option));
        if (given == arguments.end()) {
            if (option.required) {
                throw mistake(outline, fmt::format("`{}` needs {}: {}", outline.path,
                                                   key_of(option), option.help));
            }
            continue;
        }
        for (const std::string& value : given->second) {
            if (!option.choices.empty() &&
                std::count(option.choices.begin(), option.choices.end(), value) == 0) {
                throw mistake(outline,
                              fmt::format("`{}` takes {}, not `{}`", key_of(option),
                                          list_in_words(option.choices, "or"), value),
                              value, option.choices);
            }
        }
    }
}

void parse_options(const Outline& outline, CommandLine& line) {
    CLI::App app("", outline.path);
    app.allow_extras();
    app.set_help_flag();
    std::vector<CLI::Option*> declared;
    declared.reserve(outline.options.size());
    for (const Option& option : outline.options) {
        declared.push_back(declare(app, option));
    }
    try {
        app.parse(std::vector<std::string>(outline.words.rbegin(), outline.words.rend()));
    } catch (const CLI::ParseError& error) {
        throw mistake(outline, error.what());
    }
    for (std::size_t i = 0; i < declared.size(); ++i) {
        if (const Option& option = outline.options[i]; declared[i]->count() > 0) {
            line.arguments[key_of(option)] = option.takes == Takes::nothing
                                                 ? std::vector<std::string>{""}
                                                 : declared[i]->results();
        }
    }
    if (!outline.rest.empty()) {
        line.arguments[key_of(outline.options.back())] = outline.rest;
    }
    if (line.arguments.contains("--version")) {
        line.reply = fmt::format("lockstep {}\n", program_version());
        return;
    }
    check_leftovers(outline, app.remaining());
    if (line.arguments.contains("--help") || outline.command == nullptr || !outline.command->run) {
        const Command program{
            .summary = description, .details = first_steps, .subcommands = *outline.choices};
        line.reply =
            help_text(outline.path, outline.command != nullptr ? *outline.command : program);
        return;
    }
    check_values(outline, line.arguments);
}

} // namespace

std::vector<Option> shared_options() {
    return {
        {"--target", "the target to use [LOCKSTEP_TARGET]", Takes::one, "NAME"},
        {"--offline", "use only the cache and local files [LOCKSTEP_OFFLINE]"},
        {"--mirror", "where a source is on this machine [LOCKSTEP_MIRRORS]", Takes::many,
         "NAME=URL"},
        {"--no-config", "ignore lockstep's, pip's, uv's and conda's configuration"},
        {"--refresh", "ask the sources again, even where the cache is recent"},
        {"--no-build", "fail rather than run a source package's code [LOCKSTEP_NO_BUILD]"},
        {"--json", "print the result, or the error, as JSON"},
        {"--dry-run", "say what would be done, and change nothing"},
        {"-q,--quiet", "print only results, warnings and errors"},
        {"-v,--verbose", "print each step"},
        {"--color", "when to use colour", Takes::one, "WHEN", {"auto", "always", "never"}},
        {"-V,--version", "print lockstep's version"},
        {"-h,--help", "print this help"},
    };
}

CommandLine parse_command_line(const std::vector<Command>& commands,
                               const std::vector<std::string>& words) {
    const Outline outline = outline_of(commands, words);
    CommandLine line{.command = outline.command};
    try {
        parse_options(outline, line);
    } catch (const Error& error) {
        line.mistake = error;
        if (std::count(words.begin(), words.end(), "--json") > 0) {
            line.arguments["--json"] = {""};
        }
    }
    return line;
}

} // namespace lockstep::cli
