#include "packages/pypi/name.hpp"

#include "packages/pypi/grammar.hpp"

#include <algorithm>

namespace lockstep::pypi {

bool is_valid_name(std::string_view name) {
    return !name.empty() && is_alphanumeric(name.front()) && is_alphanumeric(name.back()) &&
           std::ranges::all_of(name, is_name_character);
}

std::string normalize_name(std::string_view name) {
    std::string normal;
    normal.reserve(name.size());
    for (const char c : name) {
        if (c != '-' && c != '_' && c != '.') {
            normal += lower_case(c);
        } else if (!normal.ends_with('-')) {
            normal += '-';
        }
    }
    return normal;
}

bool is_spelling_of(std::string_view name, std::string_view project) {
    const auto alike = [](char written, char normal) {
        return written == normal || (written == '_' && normal == '-');
    };
    return std::ranges::equal(name, project, alike) || normalize_name(name) == project;
}

} // namespace lockstep::pypi
