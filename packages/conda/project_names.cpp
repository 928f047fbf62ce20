#include "packages/conda/project_names.hpp"

#include "base/lists.hpp"
#include "base/scanner.hpp"
#include "packages/pypi/name.hpp"

#include <algorithm>
#include <span>

namespace lockstep::embedded {
std::string_view project_names();
} // namespace lockstep::embedded

namespace lockstep::conda {
namespace {

struct Row {
    std::string_view conda_name;
    std::string_view project;  ///< empty for none
    std::string_view channels; ///< patterns between spaces; empty for every channel
};

struct Table {
    std::vector<Row> as_listed;
    std::vector<Row> by_name; ///< a name's row for every channel comes after its other rows
};

Table read_table() {
    Table table;
    std::string_view channels;
    for (const std::string_view line : split(embedded::project_names(), '\n')) {
        if (line.starts_with('[')) {
            channels = line.substr(1, line.size() - 2);
        } else if (!line.empty() && !line.starts_with('#')) {
            const auto name = line.substr(0, line.find(' '));
            const auto project = trim(line.substr(name.size()));
            table.as_listed.push_back({name, project == "-" ? "" : project, channels});
        }
    }
    table.by_name = table.as_listed;
    std::ranges::sort(table.by_name, [](const Row& a, const Row& b) {
        return a.conda_name != b.conda_name ? a.conda_name < b.conda_name : a.channels > b.channels;
    });
    return table;
}

const Table& table() {
    static const Table loaded = read_table();
    return loaded;
}

std::span<const Row> rows_of(std::string_view conda_name) {
    return std::ranges::equal_range(table().by_name, conda_name, {}, &Row::conda_name);
}

bool applies_to(const Row& row, const std::string& channel) {
    const auto patterns = split_words(row.channels);
    return patterns.empty() || std::ranges::any_of(patterns, [&](auto pattern) {
               return glob_matches(pattern, to_lower(channel));
           });
}

bool depends_on_python(const Record& record) {
    const auto is_python = [](std::string_view spec) {
        const std::string name = leading_name(spec);
        return name == "python" || name == "python_abi";
    };
    return record.noarch == Noarch::python || std::ranges::any_of(record.depends, is_python);
}

/// The ways to write a project's dashes as `-`, `_` or `.`, the most uniform first. Every mixture
/// is given for up to three dashes; for up to eight, those that change the separator once.
std::vector<std::string> spellings_of(const std::string& project) {
    const auto dashes = std::ranges::count(project, '-');
    const int max_changes = dashes <= 3 ? 2 : static_cast<int>(dashes <= 8);
    struct Spelling {
        std::string text;
        char separator = 0;
        int changes = 0;
    };
    std::vector<Spelling> spellings{{project}};
    for (auto at = project.find('-'); at != std::string::npos; at = project.find('-', at + 1)) {
        std::vector<Spelling> longer;
        for (const Spelling& start : spellings) {
            for (const char separator : {'-', '_', '.'}) {
                const bool changed = start.separator != 0 && start.separator != separator;
                if (const int changes = start.changes + (changed ? 1 : 0); changes <= max_changes) {
                    longer.push_back({start.text, separator, changes});
                    longer.back().text[at] = separator;
                }
            }
        }
        spellings = std::move(longer);
    }
    std::ranges::stable_sort(spellings, {}, &Spelling::changes);
    return transformed(spellings, &Spelling::text);
}

} // namespace

ProjectNames::ProjectNames(std::map<std::string, std::string> overrides)
    : overrides_(std::move(overrides)) {}

std::string ProjectNames::project_of(const Record& record) const {
    if (const auto chosen = overrides_.find(record.name); chosen != overrides_.end()) {
        return chosen->second;
    }
    for (const Row& row : rows_of(record.name)) {
        if (applies_to(row, record.channel)) {
            return std::string(row.project);
        }
    }
    const bool is_project = pypi::is_valid_name(record.name) && depends_on_python(record);
    return is_project ? pypi::normalize_name(record.name) : "";
}

std::vector<std::string> ProjectNames::conda_names_of(const std::string& project) const {
    std::vector<std::string> names;
    if (project.empty()) {
        return names;
    }
    for (const auto& [name, chosen] : overrides_) {
        if (chosen == project) {
            names.push_back(name);
        }
    }
    const auto add = [&](const std::string& name) {
        if (!overrides_.contains(name)) {
            add_once(names, name);
        }
    };
    const auto add_listed = [&](bool for_every_channel) {
        for (const Row& row : table().as_listed) {
            if (row.project == project && row.channels.empty() == for_every_channel) {
                add(std::string(row.conda_name));
            }
        }
    };
    add_listed(true);
    for (const std::string& spelling : spellings_of(project)) {
        const auto rows = rows_of(spelling);
        if (rows.empty() || !rows.back().channels.empty()) {
            add(spelling);
        }
    }
    add_listed(false);
    return names;
}

std::string ProjectNames::listed_project(const std::string& conda_name) const {
    if (const auto chosen = overrides_.find(conda_name); chosen != overrides_.end()) {
        return chosen->second;
    }
    for (const Row& row : rows_of(conda_name)) {
        if (!row.project.empty()) {
            return std::string(row.project);
        }
    }
    return {};
}

} // namespace lockstep::conda
