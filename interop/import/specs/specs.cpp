#include "interop/import/specs/specs.hpp"

#include "base/document/toml_text.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "interop/import/groups/grouping.hpp"
#include "interop/import/locations.hpp"
#include "interop/import/specs/newer_toml.hpp"
#include "interop/import/specs/package_lists.hpp"
#include "interop/import/specs/pipfile.hpp"
#include "interop/import/specs/pixi_manifest.hpp"
#include "interop/import/specs/pixi_workspace.hpp"
#include "interop/import/specs/requirements.hpp"
#include "interop/import/specs/script_block.hpp"
#include "interop/import/specs/setup_cfg.hpp"
#include "interop/import/specs/terminal_lines.hpp"

#include <algorithm>
#include <array>

namespace lockstep::interop {
namespace {

/// What follows the word that a line starts with.
std::string_view after_first_word(std::string_view line) {
    const std::size_t length = leading_word(line, "_-.\"'").size();
    return length == 0 ? "" : trim(line.substr(length));
}

bool is_yaml_key(std::string_view line) {
    const std::string_view rest = after_first_word(line);
    return line == "---" || rest == ":" || rest.starts_with(": ");
}

bool is_toml_line(std::string_view line) {
    const std::string_view rest = after_first_word(line);
    return (line.starts_with('[') && line.ends_with(']')) ||
           (rest.starts_with('=') && trim(rest.substr(1)).find_first_of("\"'[{") == 0);
}

/// `name=version=build`, which is no requirement.
bool is_conda_export(std::string_view line) {
    const auto fields = split(line, '=');
    return fields.size() == 3 && line.find_first_of(" <>~;@/#") == line.npos &&
           std::ranges::none_of(fields, [](auto field) { return field.empty(); });
}

Error other_format(const Place& place, const std::string& what, const std::string& hint = {}) {
    return input_error(place, "lockstep cannot import " + what, {},
                       hint.empty() ? "`lockstep import --help` lists the files that it reads"
                                    : hint);
}

/// `import a` or `from a import b`.
bool is_python_import(std::string_view line) {
    const auto words = split_words(line);
    return (words.size() > 1 && words[0] == "import" && is_letter(words[1].front())) ||
           (words.size() > 3 && words[0] == "from" && words[2] == "import");
}

void reject_python_code(const std::vector<RequirementLine>& lines, const std::string& file) {
    for (const RequirementLine& line : lines) {
        if (is_python_import(line.text) && contains_any(line.text, {" setuptools", " distutils"})) {
            throw other_format({file, line.number}, "a setup.py of setuptools, which is a program",
                               "import setup.cfg or pyproject.toml, or add the package itself with "
                               "`lockstep add -e .`");
        }
    }
    if (const auto* line =
            first_where(lines, [](auto& one) { return is_python_import(one.text); })) {
        throw other_format({file, line->number}, "a script that has no `# /// script` block",
                           "name the packages that it imports with `lockstep add`");
    }
}

/// Such a line could pass for a path.
void reject_commands(const std::vector<RequirementLine>& lines, const std::string& file) {
    for (const RequirementLine& line : lines) {
        if (!line.text.starts_with('-') && !command_at_prompt(line.text).empty()) {
            throw input_error({file, line.number}, "this line is a command, with its prompt", {},
                              "delete it, and list any packages that it installs one to a line");
        }
    }
}

void reject_other_formats(const std::vector<RequirementLine>& lines, const std::string& file) {
    for (const RequirementLine& line : lines) {
        const std::string& text = line.text;
        const Place place{file, line.number};
        if (text.starts_with("[targets.") || text.starts_with("targets = [")) {
            throw other_format(place, "its own manifest or lock",
                               "copy " + ManifestFile().name +
                                   " and lockstep.lock into the project's folder");
        }
        if (text.starts_with("```")) {
            throw input_error(place, "this line marks a code block on a web page", {},
                              "delete it, and the one that closes the block");
        }
    }
}

void reject_json_and_pages(const std::vector<RequirementLine>& lines, const std::string& file) {
    const std::string_view first = lines.empty() ? "" : std::string_view(lines.front().text);
    if (first.starts_with('{') || (first.starts_with('<') && !first.starts_with("<<"))) {
        throw other_format({file, lines.front().number},
                           first.starts_with('{') ? "this kind of JSON" : "a web page");
    }
}

/// Hashes of torch, or exact CUDA libraries beside it, fit only the build that pip took. lockstep
/// would choose another for most targets.
void keep_torch_on_pypi(SpecReading& reading) {
    ImportedSettings& shared = reading.result.shared;
    const auto is_exact = [&](std::string_view pattern) {
        return std::ranges::any_of(shared.pypi, [&](const auto& request) {
            return glob_matches(pattern, request.name) && request.specifiers.is_pin() &&
                   request.specifiers.str().find('+') == std::string::npos;
        });
    };
    const std::vector<std::string> only_pypi{"pypi"};
    const auto& targets = reading.scope.targets;
    const bool has_hashes = reading.result.has_settings(
        [](const auto& own) { return own.pypi_pins.contains("torch"); });
    const bool is_chosen =
        !shared.torch_backend.empty() || !shared.extra_indexes.empty() ||
        !shared.find_links.empty() || shared.package_index.contains("torch") ||
        (shared.indexes &&
         (shared.indexes->size() != 1 || index_name(shared.indexes->front()) != "pypi")) ||
        std::ranges::any_of(targets, [&](const TargetSpec& one) {
            return one.policy.torch_backend != "auto" || one.sources.indexes != only_pypi;
        });
    if (is_exact("torch") && (has_hashes || is_exact("nvidia-cublas*")) && !is_chosen) {
        shared.torch_backend = "pypi";
        reading.note({reading.file, 0},
                     "the file pins PyPI's build of torch, so `torch-backend` is \"pypi\"",
                     "for a build that suits each target, remove that line and those pins");
    }
}

void read_requirements(SpecReading& reading, std::string_view text) {
    RequirementsReader reader(reading, nullptr, reading.surroundings.current);
    reader.read_text(text, reading.file);
    reader.finish();
    if (requirement_lines(text).empty()) {
        reading.note({reading.file, 0}, "the file lists nothing");
    }
}

void read_pasted_environment(SpecReading& reading, std::string_view text) {
    read_environment(reading, without_terminal_lines(text));
}

struct SpecReader {
    const char* name;
    void (*read)(SpecReading&, std::string_view text);
    SpecChoices choices{};
};

const SpecReader& reader_of(SpecFormat format) {
    // In the order of SpecFormat.
    static const std::array readers{
        SpecReader{"requirements.txt", read_requirements},
        SpecReader{"environment.yml", read_pasted_environment},
        SpecReader{"conda list", read_conda_list},
        SpecReader{"pyproject.toml", read_pyproject, {.extras = true, .groups = true}},
        SpecReader{"pip list", read_pip_list},
        SpecReader{"conda list", read_conda_table},
        SpecReader{"pixi.toml", read_pixi_manifest, {.groups = true, .environments = true}},
        SpecReader{"Pipfile", read_pipfile, {.groups = true}},
        SpecReader{"Pipfile.lock", read_pipfile_lock, {.groups = true}},
        SpecReader{"setup.cfg", read_setup_cfg, {.extras = true}},
        SpecReader{"script", read_script_block}};
    return readers.at(static_cast<std::size_t>(format));
}

} // namespace

SpecFormat spec_format(std::string_view text, const std::string& file) {
    if (has_script_block(text)) {
        return SpecFormat::script;
    }
    reject_conflict_markers(text, file, manifest_conflict_hint);
    if (is_pipfile_lock(text)) {
        return SpecFormat::pipfile_lock;
    }
    const std::vector<RequirementLine> lines = requirement_lines(text);
    if (is_setup_cfg(lines)) {
        return SpecFormat::setup_cfg;
    }
    const bool is_toml = !lines.empty() && is_toml_line(lines.front().text);
    if (!is_toml) {
        reject_python_code(lines, file);
    }
    reject_other_formats(lines, file);
    if (const auto list = package_list_format(text, lines)) {
        return *list;
    }
    reject_json_and_pages(lines, file);
    if (is_toml) {
        const TomlValue document = parse_newer_toml(text, file);
        return pixi_tables(document) != nullptr ? SpecFormat::pixi
               : is_pipfile(document)           ? SpecFormat::pipfile
                                                : SpecFormat::pyproject;
    }
    reject_commands(lines, file);
    if (!lines.empty() && is_yaml_key(lines.front().text)) {
        return SpecFormat::environment;
    }
    const auto exported =
        std::ranges::count_if(lines, [](const auto& line) { return is_conda_export(line.text); });
    return static_cast<std::size_t>(exported) * 2 > lines.size() ? SpecFormat::conda_list
                                                                 : SpecFormat::requirements;
}

SpecChoices choices_of_specs(std::string_view text, const std::string& file) {
    const SpecFormat format = spec_format(text, file);
    SpecChoices choices = reader_of(format).choices;
    if (format == SpecFormat::pixi) {
        choices.extras = member_at(parse_newer_toml(text, file), "tool.pixi") != nullptr;
    }
    return choices;
}

std::vector<TargetFacts> machines_of_specs(std::string_view text, const std::string& file,
                                           const std::string& environment) {
    std::vector<TargetFacts> machines;
    const SpecFormat format = spec_format(text, file);
    if (format == SpecFormat::environment) {
        for (const Platform platform : environment_platforms(without_terminal_lines(text), file)) {
            machines.push_back({.platform = platform});
        }
    } else if (format == SpecFormat::pixi) {
        const TomlValue document = parse_newer_toml(text, file);
        for (const PixiPlatform& platform : pixi_environment(document, environment).platforms) {
            if (platform.facts) {
                machines.push_back(*platform.facts);
            }
        }
    }
    return machines;
}

Import import_specs(std::string_view text, const std::string& file, const ImportScope& scope,
                    const Surroundings& surroundings) {
    const SpecFormat format = spec_format(text, file);
    return import_with_groups(file, scope, [&](const ImportScope& parts) {
        SpecReading reading{file, parts, surroundings};
        reading.result.format = reader_of(format).name;
        if (format == SpecFormat::requirements || format == SpecFormat::pip_list) {
            reading.result.shared.python = python_named_by_uv(text);
        }
        reader_of(format).read(reading, text);
        keep_torch_on_pypi(reading);
        return std::move(reading.result);
    });
}

} // namespace lockstep::interop
