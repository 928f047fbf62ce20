#include "cli/frame/habits.hpp"

#include "base/lists.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <fmt/format.h>
#include <optional>
#include <span>
#include <string_view>

namespace lockstep::cli {
namespace {

struct Habit {
    std::string_view parent; ///< "" for the program itself
    std::string_view verbs;  ///< between spaces
    std::string_view advice;
};

constexpr std::array<Habit, 14> habits{{
    {"", "activate shell", "run `eval \"$(lockstep shell-hook)\"`"},
    {"", "deactivate", "run `deactivate`, without `lockstep`"},
    {"", "create", "run `lockstep init`"},
    {"", "venv virtualenv env",
     "`lockstep init` starts a project, and `lockstep sync` makes its environment"},
    {"", "freeze", "run `lockstep export --format requirements`"},
    {"", "compile", "run `lockstep lock`"},
    {"", "download", "run `lockstep fetch`"},
    {"", "show", "run `lockstep list`, or `lockstep why PACKAGE`"},
    {"", "python python3", "run `lockstep run python`"},
    {"", "uninstall", "run `lockstep remove`"},
    {"", "update upgrade", "run `lockstep lock --upgrade`"},
    {"", "clean", "run `lockstep cache prune`"},
    {"cache", "clean clear purge", "run `lockstep cache prune`"},
    {"cache", "info list size", "run `lockstep cache show`"},
}};

/// `lockstep COMMAND` with `words`, or with `placeholder` if they hold an option of the other tool.
std::string with_operands(std::string_view command, const std::vector<std::string>& words,
                          std::string_view placeholder) {
    const bool are_plain = !words.empty() && std::ranges::none_of(words, [](const auto& word) {
        return word.starts_with('-');
    });
    return fmt::format("run `lockstep {} {}`", command,
                       are_plain ? without_secrets(join(transformed(words, shell_quote), " "))
                                 : std::string(placeholder));
}

/// For a verb that is told which packages to work on.
std::string instead_of_change(const std::string& verb, const std::vector<std::string>& words,
                              bool is_conda) {
    if (verb == "uninstall" || verb == "remove") {
        return with_operands("remove", words, "PACKAGE");
    }
    if (verb != "install" && verb != "add" && verb != "create") {
        return "";
    }
    for (const std::string& word : words) {
        if (std::string advice = instead_of_option({.name = "add"}, word); !advice.empty()) {
            return advice;
        }
    }
    if (verb == "create") {
        return "";
    }
    return words.empty() ? "run `lockstep sync`"
                         : with_operands(is_conda ? "add --conda" : "add", words, "PACKAGE");
}

/// Takes `pip`, `uv pip` or `conda env` off the front of `words`, and gives the first, or "".
std::string take_tool(std::vector<std::string>& words) {
    std::string tool;
    while (words.size() > 1 &&
           any_glob_matches("pip pip3 uv pixi poetry conda mamba micromamba env", words[0])) {
        tool = tool.empty() ? words[0] : tool;
        words.erase(words.begin());
    }
    return tool;
}

} // namespace

std::string instead_of_command(const Command& parent, std::vector<std::string> words) {
    const bool is_top = parent.name.empty();
    if (is_top && words[0].ends_with(".py")) {
        return fmt::format("run `lockstep run python {}`", shell_quote(words[0]));
    }
    const std::string tool = is_top ? take_tool(words) : "";
    std::vector<std::string> known;
    for (const Command& command : parent.subcommands) {
        known.push_back(command.name);
        known.insert(known.end(), command.aliases.begin(), command.aliases.end());
    }
    const std::size_t own = known.size();
    for (const Habit& habit : habits) {
        if (habit.parent == parent.name) {
            const auto verbs = split_words(habit.verbs);
            known.insert(known.end(), verbs.begin(), verbs.end());
        }
    }
    const std::optional<std::string> verb = nearest(words[0], known);
    if (!verb) {
        return is_top && any_glob_matches("pip pip3 conda", tool.empty() ? words[0] : tool)
                   ? "`lockstep add PACKAGE` installs a package; see `lockstep --help` for more"
                   : "";
    }
    const bool is_own = contains(std::span(known).first(own), *verb);
    if (is_own && tool.empty()) {
        return fmt::format("did you mean `{}`?", *verb);
    }
    words.erase(words.begin());
    const bool is_conda = any_glob_matches("conda *mamba", tool);
    if (std::string advice = instead_of_change(*verb, words, is_conda); !advice.empty()) {
        return advice;
    }
    for (const Habit& habit : habits) {
        if (!is_own && habit.parent == parent.name && any_glob_matches(habit.verbs, *verb)) {
            return std::string(habit.advice);
        }
    }
    return fmt::format("run `lockstep {}`", *verb);
}

std::string instead_of_option(const Command& command, const std::string& option) {
    if (!any_glob_matches("add sync init import", command.name)) {
        return "";
    }
    if (any_glob_matches("-r --requirement* -f --file", option)) {
        return "to add what a file lists, run `lockstep import FILE`";
    }
    return option == "-e" || option == "--editable" ? "run `lockstep add -e FOLDER`" : "";
}

std::string instead_of_naming(const Command& command, const std::string& name) {
    if (command.name == "sync") {
        return fmt::format("it installs what is locked; to add a package, run `lockstep add {}`",
                           shell_quote(name));
    }
    return command.name == "lock"
               ? fmt::format("to upgrade one package, run `lockstep lock --upgrade-package {}`",
                             shell_quote(name))
               : "";
}

} // namespace lockstep::cli
