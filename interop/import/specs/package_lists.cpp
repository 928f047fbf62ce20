#include "interop/import/specs/package_lists.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "interop/import/defaults_channel.hpp"
#include "interop/import/locations.hpp"
#include "interop/import/specs/requirements.hpp"
#include "interop/import/specs/table_requests.hpp"
#include "interop/import/specs/terminal_lines.hpp"
#include "lockfiles/spec/settings.hpp"
#include "packages/pypi/name.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::interop {
namespace {

struct ListedPackage {
    Place place;
    std::string name;
    std::string version;
    std::string build{};   ///< conda's
    std::string channel{}; ///< conda's; empty for `defaults`
    std::string folder{};  ///< of an editable project
};

bool has_first_words(std::string_view line, std::string_view start) {
    const std::string lower = to_lower(line.substr(line.starts_with('#') ? 1 : 0));
    const auto words = split_words(lower);
    const auto wanted = split_words(start);
    return words.size() >= wanted.size() && std::equal(wanted.begin(), wanted.end(), words.begin());
}

bool is_pip_heading(std::string_view line) {
    return has_first_words(line, "package version");
}

bool is_conda_heading(std::string_view line) {
    return has_first_words(trim(line), "name version build") ||
           has_first_words(trim(line), "packages in environment at");
}

/// A title, the names of the columns or the rule below them.
bool is_list_decoration(std::string_view line) {
    return is_pip_heading(line) || is_conda_heading(line) ||
           has_first_words(line, "list of packages in") ||
           replace_all(line, "─", "").find_first_not_of("- ") == std::string::npos;
}

bool is_list_row(std::string_view line) {
    const auto words = split_words(line);
    return words.size() > 1 && is_word(words[0], "-_.~") && is_digit(words[1].front());
}

bool starts_path(std::string_view word) {
    return word.find_first_of("/~.\\") == 0 || (word.size() > 2 && word[1] == ':');
}

bool is_json_list(const std::vector<RequirementLine>& lines) {
    const std::string_view first = lines.empty() ? "" : std::string_view(lines.front().text);
    // micromamba puts the list under `packages`.
    if (first.starts_with('{')) {
        return std::ranges::any_of(
            lines, [](const auto& line) { return contains_any(line.text, {"\"build_string\""}); });
    }
    return first == "[" || (first.starts_with('[') && trim(first.substr(1)).starts_with('{'));
}

/// The first path of a row that is no folder of installed packages. pip's releases order the
/// columns differently and a web page joins their spaces, so their places tell nothing.
std::string editable_folder(std::string_view row, bool names_installer) {
    std::vector<std::string> paths;
    const char* path_end = nullptr;
    for (const std::string_view word : split_words(row)) {
        const bool is_installer =
            names_installer && contains(split_words("pip uv conda poetry pdm"), to_lower(word));
        if (starts_path(word)) {
            paths.emplace_back(word);
        } else if (path_end == word.data() - 1 && !paths.empty() && !is_installer) {
            paths.back().append(" ").append(word);
        } else {
            continue;
        }
        path_end = word.data() + word.size();
    }
    const std::string* folder = first_where(paths, [](const std::string& path) {
        return !contains_any(to_lower(path), {"site-packages", "dist-packages"});
    });
    return folder == nullptr ? "" : *folder;
}

std::vector<ListedPackage> packages_in_json(std::string_view text, const std::string& file) {
    const TomlValue document = parse_json_lines(text, file);
    const TomlValue* list = document.is_array() ? &document : document.find("packages");
    if (list == nullptr) {
        throw document.error("this JSON is not the output of `conda list`");
    }
    return transformed(list->items, [](const TomlValue& item) {
        if (item.find("name") == nullptr || item.find("version") == nullptr) {
            throw item.error("this is no entry of `pip list` or `conda list`",
                             {"it lacks a `name` or a `version`"});
        }
        return ListedPackage{item.place(),
                             text_at(item, "name"),
                             text_at(item, "version"),
                             text_at(item, "build_string"),
                             text_at(item, "channel"),
                             text_at(item, "editable_project_location")};
    });
}

std::vector<ListedPackage> listed_packages(std::string_view text, const std::string& file,
                                           bool is_conda) {
    const std::vector<RequirementLine> lines = requirement_lines(text);
    if (is_json_list(lines)) {
        return packages_in_json(without_terminal_lines(text), file);
    }
    std::vector<ListedPackage> packages;
    std::string heading;
    for (const RequirementLine& line : lines) {
        const Place place{file, line.number};
        heading = is_pip_heading(line.text) ? to_lower(line.text) : heading;
        if (contains(split_words(heading), "kind")) {
            throw input_error(place, "lockstep cannot import the output of `pixi list`", {},
                              "import pixi.toml or pixi.lock");
        }
        if (is_list_decoration(line.text)) {
            continue;
        }
        const auto words = split_words(line.text);
        const bool is_row = is_conda ? words.size() > 2 && words.size() < 6 &&
                                           std::ranges::any_of(words[1], is_digit)
                                     : is_list_row(line.text);
        if (!is_row) {
            throw input_error(
                place,
                fmt::format("`{}` is no row of `{} list`", line.text, is_conda ? "conda" : "pip"),
                {is_conda ? "a row has a name, a version, a build and perhaps a channel"
                          : "a row has a name and then a version"},
                "complete the line, or delete it");
        }
        ListedPackage package{place, std::string(words[0]), std::string(words[1])};
        if (is_conda) {
            // Old releases of conda put a build's features, such as `[mkl]`, before its channel.
            package.build = words[2];
            package.channel =
                words.size() > 3 && !words.back().starts_with('[') ? words.back() : "";
        } else {
            package.folder = editable_folder(line.text, contains_any(heading, {"installer"}));
        }
        packages.push_back(std::move(package));
    }
    return packages;
}

void add_listed_wheel(SpecReading& reading, RequirementsReader& pip, const ListedPackage& package) {
    if (package.name.find_first_of("-~") == 0) {
        reading.note(package.place,
                     "`" + package.name + "` is what a failed `pip install` left, not a package");
    } else if (!pypi::is_valid_name(package.name)) {
        throw input_error(package.place,
                          "`" + package.name + "` is not the name of a Python project");
    } else if (package.folder.empty()) {
        pip.read_line(package.name + "==" + package.version, package.place);
    } else {
        pip.read_line("-e " + package.name + " @ " +
                          as_request_location(replace_all(package.folder, "\\", "/")),
                      package.place);
    }
}

/// As a manifest names it, `defaults` for Anaconda's own, or "" where conda does not know.
std::string listed_channel(const ListedPackage& package) {
    if (package.channel.empty() || is_defaults(package.channel)) {
        return "defaults";
    }
    return package.channel == "<unknown>" ? "" : channel_name(parse_source(package.channel));
}

/// conda-forge, which also stands in for `defaults`, and then the others as they come.
std::vector<std::string> listed_channels(const std::vector<ListedPackage>& packages) {
    std::vector<std::string> channels;
    for (const ListedPackage& package : packages) {
        const std::string channel = listed_channel(package);
        add_once(channels, channel.empty() || channel == "defaults" ? "conda-forge" : channel);
    }
    std::ranges::stable_partition(channels, [](const auto& name) { return name == "conda-forge"; });
    return channels;
}

} // namespace

std::optional<SpecFormat> package_list_format(std::string_view text,
                                              const std::vector<RequirementLine>& lines) {
    if (is_json_list(lines)) {
        return contains_any(text, {"\"build_string\""}) ? SpecFormat::conda_table
                                                        : SpecFormat::pip_list;
    }
    std::size_t rows = 0;
    std::size_t with_build = 0;
    std::size_t others = 0;
    for (const RequirementLine& line : lines) {
        if (is_list_row(line.text)) {
            const auto words = split_words(line.text);
            with_build += words.size() > 2 && !starts_path(words[2]) ? 1 : 0;
            ++rows;
        } else if (!is_list_decoration(line.text)) {
            ++others;
        }
    }
    if (std::ranges::any_of(lines, is_pip_heading, &RequirementLine::text)) {
        return SpecFormat::pip_list;
    }
    if (rows >= others && std::ranges::any_of(split(text, '\n'), is_conda_heading)) {
        return SpecFormat::conda_table;
    }
    if (rows > std::max<std::size_t>(others, 1)) {
        return with_build * 2 > rows ? SpecFormat::conda_table : SpecFormat::pip_list;
    }
    return std::nullopt;
}

void read_pip_list(SpecReading& reading, std::string_view text) {
    RequirementsReader pip(reading, nullptr, reading.folder_of(reading.file));
    for (const ListedPackage& package : listed_packages(text, reading.file, false)) {
        add_listed_wheel(reading, pip, package);
    }
    pip.finish();
}

void read_conda_table(SpecReading& reading, std::string_view text) {
    RequirementsReader pip(reading, nullptr, reading.folder_of(reading.file));
    std::vector<ListedPackage> builds;
    for (ListedPackage& package : listed_packages(text, reading.file, true)) {
        const std::string channel = to_lower(package.channel);
        if (channel == "pypi" || to_lower(package.build) == "pypi_0" || package.build == "<pip>") {
            add_listed_wheel(reading, pip, package);
        } else if (channel == "<develop>") {
            reading.leave(package.place, package.name,
                          "it is editable, and the list does not name its folder",
                          "delete the line, and run `lockstep add -e FOLDER` afterwards");
        } else {
            builds.push_back(std::move(package));
        }
    }
    pip.finish();
    const std::vector<std::string> channels = listed_channels(builds);
    for (const ListedPackage& package : builds) {
        // Priority is strict, so a package of a later channel must name it.
        const std::string channel = listed_channel(package);
        add_conda_request(
            reading, reading.result.shared,
            fmt::format("{}{}={}={}",
                        channel.empty() || channel == channels[0] ? "" : channel + "::",
                        package.name, package.version, package.build),
            package.place);
    }
    if (!channels.empty()) {
        reading.result.shared.channels = channels;
    }
}

} // namespace lockstep::interop
