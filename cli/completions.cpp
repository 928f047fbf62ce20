#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/outline.hpp"
#include "project/project.hpp"

#include <set>

namespace lockstep::cli {
namespace {

constexpr const char* completions_details =
    R"text(Prints code that makes the Tab key complete commands, options, targets and packages. The code asks
lockstep each time, so it stays right after an upgrade.

Examples:
  echo 'eval "$(lockstep completions bash)"' >> ~/.bashrc
  echo 'eval "$(lockstep completions zsh)"' >> ~/.zshrc)text";

constexpr const char* bash_completion = R"(_lockstep() {
    local word
    COMPREPLY=()
    while IFS= read -r word; do
        COMPREPLY+=("$word")
    done < <("$1" completions suggest -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _lockstep lockstep
)";

constexpr const char* zsh_completion = R"zsh(#compdef lockstep
_lockstep() {
    local -a found
    found=(${(f)"$(${~words[1]} completions suggest -- "${(@)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)"})
    if (( $#found )); then
        compadd -a found
    else
        _files
    fi
}
if [[ $funcstack[1] == _lockstep ]]; then
    _lockstep "$@"
else
    (( $+functions[compdef] )) || { autoload -Uz compinit && compinit -i; }
    compdef _lockstep lockstep
fi
)zsh";

using Suggestions = std::set<std::string>;

/// Nothing where there is no readable project: a completion must not complain.
Suggestions names_in_project(bool of_targets) try {
    Suggestions names;
    const Project project = Project::find(fs::current_path());
    if (of_targets) {
        for (const TargetSpec& target : project.read_manifest().targets) {
            names.insert(target.name);
        }
        return names;
    }
    for (const LockedTarget& target : project.read_lock().targets) {
        for (const LockedPackage& package : target.packages) {
            names.insert(package.name);
        }
    }
    return names;
} catch (const Error&) {
    return {};
}

Suggestions values_of(const Option& option) {
    if (option.name == "--target") {
        return names_in_project(true);
    }
    if (option.name == "PKG" || key_of(option) == "--upgrade-package") {
        return names_in_project(false);
    }
    return {option.choices.begin(), option.choices.end()};
}

Suggestions next_words(const std::vector<std::string>& before, std::string_view start) {
    const std::vector<Command> commands = all_commands();
    const Outline outline = outline_of(commands, before);
    if (!outline.rest.empty() || !outline.unknown_command.empty()) {
        return {};
    }
    if (const Option* option =
            before.empty() ? nullptr : outline.option_with_value(before.back())) {
        return values_of(*option);
    }
    Suggestions words;
    for (const Option& option : outline.options) {
        if (option.is_positional()) {
            words.merge(values_of(option));
        } else if (start.starts_with('-')) {
            words.insert(key_of(option));
        }
    }
    for (const Command& command : *outline.choices) {
        words.insert(command.name);
    }
    return words;
}

int suggest_words(Invocation& invocation) {
    std::vector<std::string> words = invocation.values("WORD");
    std::string start;
    if (!words.empty()) {
        start = words.back() == "=" ? "" : words.back();
        words.pop_back();
    }
    // bash hands over `--target=gpu` as three words.
    std::erase(words, "=");
    for (const std::string& word : next_words(words, start)) {
        if (word.starts_with(start)) {
            invocation.console().write(word + "\n");
        }
    }
    return exit_done;
}

Command completion_script(const std::string& shell, const char* code) {
    return {.name = shell,
            .summary = "Print the completion code for " + shell,
            .run = [code](Invocation& invocation) {
                invocation.console().write(code);
                return exit_done;
            }};
}

} // namespace

Command completions_command() {
    return {.name = "completions",
            .summary = "Let the Tab key complete lockstep's commands",
            .details = completions_details,
            .subcommands = {completion_script("bash", bash_completion),
                            completion_script("zsh", zsh_completion),
                            {.name = "suggest",
                             .summary = "Print the ways to complete the last word, for that code",
                             .options = {{"WORD", "what follows `lockstep`", Option::Takes::rest}},
                             .run = suggest_words}}};
}

} // namespace lockstep::cli
