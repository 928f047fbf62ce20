#include "base/variables.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

#include <fmt/format.h>

namespace lockstep {

std::string variable(const Variables& variables, std::string_view name) {
    const auto found = variables.find(name);
    return found == variables.end() ? "" : found->second;
}

std::string expand_variables(std::string_view text, const Variables& variables) {
    std::string result;
    while (true) {
        const std::size_t start = text.find("${");
        const std::size_t end = text.find('}', start);
        if (end == std::string_view::npos) {
            return result.append(text);
        }
        const std::string_view name = text.substr(start + 2, end - start - 2);
        const auto found = variables.find(name);
        if (found == variables.end()) {
            throw Error(ErrorCode::invalid_input, fmt::format("the variable `{}` is not set", name),
                        {}, fmt::format("set it first: `export {}=...`", name));
        }
        result.append(text.substr(0, start)).append(found->second);
        text.remove_prefix(end + 1);
    }
}

std::vector<std::string> referenced_variables(std::string_view text) {
    std::vector<std::string> names;
    for (std::size_t start = text.find("${"), end = 0;
         (end = text.find('}', start)) != std::string_view::npos; start = text.find("${", end)) {
        names.emplace_back(text.substr(start + 2, end - start - 2));
    }
    return names;
}

bool is_variable_name(std::string_view name) {
    return is_word(name, "_") && !is_digit(name[0]);
}

std::string in_variable_spelling(std::string_view text) {
    std::string name;
    for (const char c : text) {
        const bool is_lower = c >= 'a' && c <= 'z';
        name += is_lower ? static_cast<char>(c - 'a' + 'A') : is_alphanumeric(c) ? c : '_';
    }
    return name;
}

Variables with_changes(Variables variables, const VariableChanges& changes) {
    for (const auto& [name, value] : changes) {
        if (value) {
            variables[name] = *value;
        } else {
            variables.erase(name);
        }
    }
    return variables;
}

} // namespace lockstep
