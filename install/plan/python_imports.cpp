#include "install/plan/python_imports.hpp"

#include "base/text.hpp"

#include <algorithm>

namespace lockstep {
namespace {

std::vector<std::string_view> dotted_names_in(std::string_view text) {
    const auto is_part = [](char c) { return is_alphanumeric(c) || c == '_' || c == '.'; };
    std::vector<std::string_view> names;
    for (auto start = std::ranges::find_if(text, is_part); start != text.end();) {
        const auto end = std::find_if_not(start, text.end(), is_part);
        names.emplace_back(start, end);
        start = std::find_if(end, text.end(), is_part);
    }
    return names;
}

std::string module_below(std::string_view package, std::string_view name) {
    return std::string(package) + (package.empty() || name.empty() ? "" : ".") + std::string(name);
}

std::string absolute_module(std::string_view name, std::string_view package) {
    if (!name.starts_with('.')) {
        return std::string(name);
    }
    for (name.remove_prefix(1); name.starts_with('.'); name.remove_prefix(1)) {
        const std::size_t dot = package.rfind('.');
        package = package.substr(0, dot == std::string_view::npos ? 0 : dot);
    }
    return module_below(package, name);
}

/// Where the statement ends whose line holds `at`: brackets and backslashes carry it on.
std::size_t statement_end(std::string_view source, std::size_t at) {
    constexpr std::size_t longest = 20'000;
    const std::size_t limit = std::min(source.size(), at + longest);
    for (int depth = 0; at < limit; ++at) {
        if (source[at] == '#') {
            at = std::min(source.find('\n', at), limit) - 1;
        } else if (source[at] == '\\') {
            at += source.substr(at).starts_with("\\\r\n") ? 2 : 1;
        } else if (source[at] == '\n' && depth <= 0) {
            return at;
        } else {
            depth += source[at] == '(' ? 1 : source[at] == ')' ? -1 : 0;
        }
    }
    return limit;
}

void add_imported(std::string_view statement, std::string_view package,
                  std::vector<std::string>& modules) {
    std::string_view previous;
    std::string origin;
    bool importing = false;
    for (const std::string_view name : dotted_names_in(statement)) {
        if (previous == "from") {
            origin = absolute_module(name, package);
            modules.push_back(origin);
        } else if (importing) {
            modules.push_back(absolute_module(name, package));
            modules.push_back(module_below(origin, name));
        }
        importing = importing || name == "import" || name == "__import__" ||
                    name.ends_with("import_module");
        previous = name;
    }
}

} // namespace

std::vector<std::string> imports_mentioning(std::string_view word, std::string_view source,
                                            std::string_view package) {
    std::vector<std::string> modules;
    for (std::size_t at = source.find("import"), end = 0; at != std::string_view::npos;
         at = source.find("import", end)) {
        const std::size_t start = end + source.substr(end, at - end).rfind('\n') + 1;
        end = statement_end(source, at);
        const std::string_view statement = trim(source.substr(start, end - start));
        const bool is_inert = statement.starts_with('#') || statement.starts_with(">>>");
        if (!is_inert && statement.find(word) != std::string_view::npos) {
            add_imported(statement, package, modules);
        }
    }
    return modules;
}

} // namespace lockstep
