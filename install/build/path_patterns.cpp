#include "install/build/path_patterns.hpp"

#include "base/text.hpp"
#include "install/store/member_path.hpp"

#include <algorithm>
#include <fnmatch.h>
#include <set>

namespace lockstep {
namespace {

/// Spaces at the end of a line count only after a backslash.
std::string_view without_trailing_spaces(std::string_view line) {
    std::size_t end = 0;
    for (std::size_t i = 0; i < line.size(); ++i) {
        if (line[i] != ' ') {
            i += line[i] == '\\' && i + 1 < line.size() ? 1 : 0;
            end = i + 1;
        }
    }
    return line.substr(0, end);
}

bool stands_for_any_depth(std::string_view part) {
    return part.size() >= 2 && part.find_first_not_of('*') == std::string_view::npos;
}

bool part_matches(const std::string& part, std::string_view name) {
    return ::fnmatch(part.c_str(), std::string(name).c_str(), 0) == 0;
}

} // namespace

PathPatterns PathPatterns::of_gitignore(std::string_view text) {
    PathPatterns patterns;
    text.remove_prefix(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
    for (std::string_view line : split(text, '\n')) {
        line.remove_suffix(line.ends_with('\r') ? 1 : 0);
        if (!line.starts_with('#')) {
            patterns.add(without_trailing_spaces(line), false);
        }
    }
    return patterns;
}

PathPatterns PathPatterns::of_paths(const std::vector<std::string>& entries) {
    PathPatterns patterns;
    for (const std::string& entry : entries) {
        patterns.add(entry, true);
    }
    return patterns;
}

void PathPatterns::add(std::string_view line, bool anchored) {
    Pattern pattern{.negated = line.starts_with('!'), .only_folders = line.ends_with('/')};
    line.remove_prefix(pattern.negated ? 1 : 0);
    line.remove_suffix(pattern.only_folders ? 1 : 0);
    pattern.anchored = anchored || line.find('/') != std::string_view::npos;
    line.remove_prefix(line.starts_with('/') ? 1 : 0);
    if (!line.empty()) {
        for (const std::string_view part : split(line, '/')) {
            pattern.parts.emplace_back(part);
        }
        patterns_.push_back(std::move(pattern));
    }
}

PathPatterns::Reach PathPatterns::reach(const Pattern& pattern, std::string_view path,
                                        bool is_folder) {
    const std::vector<std::string>& parts = pattern.parts;
    const bool may_match = is_folder || !pattern.only_folders;
    if (!pattern.anchored) {
        return {.matches = may_match && part_matches(parts.front(), name_of(path))};
    }
    Reach result;
    // The counts of parts that the names so far can have used up.
    std::set<std::size_t> places{0};
    for (const std::string_view name : split(path, '/')) {
        result.matches_parent = places.erase(parts.size()) > 0 || result.matches_parent;
        std::set<std::size_t> next;
        for (std::size_t place : places) {
            for (; place + 1 < parts.size() && stands_for_any_depth(parts[place]); ++place) {
                next.insert(place);
            }
            if (stands_for_any_depth(parts[place])) {
                next.insert(place);
            }
            if (part_matches(parts[place], name)) {
                next.insert(place + 1);
            }
        }
        places = std::move(next);
    }
    result.matches = places.erase(parts.size()) > 0 && may_match;
    result.leads_on = !places.empty();
    return result;
}

std::optional<bool> PathPatterns::verdict(std::string_view path, bool is_folder,
                                          Parents parents) const {
    const auto last = std::find_if(patterns_.rbegin(), patterns_.rend(), [&](const Pattern& each) {
        const Reach found = reach(each, path, is_folder);
        return found.matches || (found.matches_parent && parents == Parents::count);
    });
    return last == patterns_.rend() ? std::nullopt : std::optional(!last->negated);
}

bool PathPatterns::leads_into(std::string_view folder, bool negated) const {
    return std::ranges::any_of(patterns_, [&](const Pattern& each) {
        return each.negated == negated && !(negated && stands_for_any_depth(each.parts.front())) &&
               reach(each, folder, true).leads_on;
    });
}

bool PathPatterns::spells_out(std::string_view path) const {
    return std::ranges::any_of(patterns_, [path](const Pattern& each) {
        const Reach found = reach(each, path, true);
        return !each.negated && (found.matches || found.leads_on) &&
               std::ranges::count(each.parts, literal_pattern(name_of(path))) > 0;
    });
}

std::string literal_pattern(std::string_view path) {
    std::string pattern = path.starts_with('!') ? "\\" : "";
    for (const char c : path) {
        pattern += std::string_view("*?[\\").find(c) == std::string_view::npos ? "" : "\\";
        pattern += c;
    }
    return pattern;
}

} // namespace lockstep
