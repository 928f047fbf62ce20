#include "cli/outline.hpp"

#include "base/text.hpp"

#include <algorithm>

namespace lockstep::cli {
namespace {

const Command* find_command(const std::vector<Command>& commands, const std::string& word) {
    for (const Command& command : commands) {
        if (command.name == word ||
            std::count(command.aliases.begin(), command.aliases.end(), word) > 0) {
            return &command;
        }
    }
    return nullptr;
}

} // namespace

std::string key_of(const Option& option) {
    return std::string(split(option.name, ',').back());
}

const Option* Outline::rest_option() const {
    return !options.empty() && options.back().takes == Option::Takes::rest ? &options.back()
                                                                           : nullptr;
}

const Option* Outline::option_with_value(std::string_view word) const {
    const auto found = std::find_if(options.begin(), options.end(), [word](const Option& option) {
        const auto names = split(option.name, ',');
        return option.takes != Option::Takes::nothing && !option.is_positional() &&
               std::count(names.begin(), names.end(), word) > 0;
    });
    return found == options.end() ? nullptr : &*found;
}

void Outline::enter(const Command& next) {
    if (command != nullptr && command->run) {
        options = shared_options(); // the others are for running it alone
    }
    path += " " + next.name;
    command = &next;
    choices = &next.subcommands;
    std::erase_if(options, std::mem_fn(&Option::is_positional));
    options.insert(options.end(), next.options.begin(), next.options.end());
}

Outline outline_of(const std::vector<Command>& commands, const std::vector<std::string>& words) {
    Outline outline{.choices = &commands};
    for (auto word = words.begin(); word != words.end(); ++word) {
        const bool dashed = word->size() > 1 && word->starts_with('-');
        if (outline.rest_option() != nullptr && (!dashed || *word == "--")) {
            outline.rest.assign(dashed ? word + 1 : word, words.end());
            break;
        }
        if (const Command* next = find_command(*outline.choices, *word)) {
            outline.enter(*next);
        } else if (outline.command == nullptr && *word == "help") {
            outline.words.emplace_back("--help");
        } else if (!dashed && !outline.choices->empty() &&
                   std::none_of(outline.options.begin(), outline.options.end(),
                                std::mem_fn(&Option::is_positional))) {
            outline.unknown_command = *word;
            break;
        } else {
            outline.words.push_back(*word);
            if (outline.option_with_value(*word) != nullptr && word + 1 != words.end()) {
                outline.words.push_back(*++word);
            }
        }
    }
    return outline;
}

} // namespace lockstep::cli
