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
    std::string_view projects; ///< between spaces; empty for none
    std::string_view channels; ///< patterns between spaces; empty for every channel
    std::string_view twin;     ///< a project whose code it has, without that project's metadata
};

struct Table {
    std::vector<Row> by_name; ///< a name's row for every channel comes after its other rows
    std::multimap<std::string_view, Row> by_project; ///< a project's rows are as they are listed
};

Table read_table() {
    Table table;
    std::string_view channels;
    for (const std::string_view line : split(embedded::project_names(), '\n')) {
        if (line.starts_with('[')) {
            channels = line.substr(1, line.size() - 2);
        } else if (!line.empty() && !line.starts_with('#')) {
            const auto name = line.substr(0, line.find(' '));
            const auto projects = trim(line.substr(name.size()));
            const auto twin = projects.starts_with('~') ? projects.substr(1) : "";
            const Row row{name, projects == "-" || !twin.empty() ? "" : projects, channels, twin};
            table.by_name.push_back(row);
            for (const std::string_view project : split_words(row.projects)) {
                table.by_project.emplace(project, row);
            }
        }
    }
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
    return trim(row.channels).empty() || any_glob_matches(row.channels, to_lower(channel));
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

ProjectNames::ProjectNames(Overrides overrides) : overrides_(std::move(overrides)) {}

std::vector<std::string> ProjectNames::projects_of(const Record& record) const {
    if (const auto* chosen = find_in(overrides_, record.name)) {
        return *chosen;
    }
    for (const Row& row : rows_of(record.name)) {
        if (applies_to(row, record.channel)) {
            const auto words = split_words(row.projects);
            return {words.begin(), words.end()};
        }
    }
    if (pypi::is_valid_name(record.name) && depends_on_python(record)) {
        return {pypi::normalize_name(record.name)};
    }
    return {};
}

std::string ProjectNames::project_of(const Record& record) const {
    const std::vector<std::string> projects = projects_of(record);
    return projects.empty() ? "" : projects.front();
}

std::vector<std::string> ProjectNames::conda_names_of(const std::string& project) const {
    std::vector<std::string> names;
    if (project.empty()) {
        return names;
    }
    for (const auto& [name, chosen] : overrides_) {
        if (contains(chosen, project)) {
            names.push_back(name);
        }
    }
    const auto add = [&](const std::string& name) {
        if (!overrides_.contains(name)) {
            add_once(names, name);
        }
    };
    const auto add_listed = [&](bool for_every_channel) {
        for (auto [each, end] = table().by_project.equal_range(project); each != end; ++each) {
            if (each->second.channels.empty() == for_every_channel) {
                add(std::string(each->second.conda_name));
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
    if (const auto* chosen = find_in(overrides_, conda_name)) {
        return chosen->empty() ? "" : chosen->front();
    }
    for (const Row& row : rows_of(conda_name)) {
        if (!row.twin.empty()) {
            return std::string(row.twin);
        }
        if (!row.projects.empty()) {
            return std::string(split_words(row.projects).front());
        }
    }
    return {};
}

} // namespace lockstep::conda
