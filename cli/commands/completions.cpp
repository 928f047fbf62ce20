#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/frame/parser.hpp"
#include "project/inspect/viewing.hpp"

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

Suggestions values_of(const Option& option, const Session& session) {
    if (option.name == "--target") {
        return names_in_project(true, session);
    }
    if (option.name == "PKG" || option.long_name() == "--upgrade-package") {
        return names_in_project(false, session);
    }
    return {option.choices.begin(), option.choices.end()};
}

Suggestions next_words(const std::vector<std::string>& before, std::string_view start) {
    const Command program = program_command();
    Console console;
    Invocation typed({}, console);
    const CommandLine line = parse_command_line(program, before, typed);
    if (line.is_closed) {
        return {};
    }
    for (const Option& option : line.options) {
        if (!before.empty() && !option.is_flag() && !option.is_positional() &&
            std::ranges::count(split(option.name, ','), before.back()) > 0) {
            return values_of(option, typed);
        }
    }
    Suggestions words;
    for (const Option& option : line.options) {
        if (option.is_positional()) {
            words.merge(values_of(option, typed));
        } else if (start.starts_with('-')) {
            words.insert(option.long_name());
        }
    }
    for (const Command& command : line.command->subcommands) {
        words.insert(command.name);
    }
    return words;
}

int suggest_words(Invocation& invocation, std::vector<std::string> words) {
    std::string start;
    if (!words.empty()) {
        start = words.back() == "=" ? "" : words.back();
        words.pop_back();
    }
    // bash hands over `--target=gpu` as three words.
    std::erase(words, "=");
    for (const std::string& word : next_words(words, start)) {
        if (word.starts_with(start)) {
            invocation.console.write(word + "\n");
        }
    }
    return exit_done;
}

Command completion_script(const std::string& shell, const char* code) {
    return {.name = shell,
            .summary = "Print the completion code for " + shell,
            .run = [code](Invocation& invocation) {
                invocation.console.write(code);
                return exit_done;
            }};
}

} // namespace

Command completions_command() {
    const auto words = std::make_shared<std::vector<std::string>>();
    return {.name = "completions",
            .summary = "Let the Tab key complete lockstep's commands",
            .details = completions_details,
            .subcommands = {completion_script("bash", bash_completion),
                            completion_script("zsh", zsh_completion),
                            {.name = "suggest",
                             .summary = "Print the ways to complete the last word, for that code",
                             .options = {rest({"WORD", &*words, "what follows `lockstep`"})},
                             .run = runs(suggest_words, words)}}};
}

} // namespace lockstep::cli
