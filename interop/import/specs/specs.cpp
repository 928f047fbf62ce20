#include "interop/import/specs/specs.hpp"

#include "base/document/toml_text.hpp"
#include "base/text.hpp"
#include "interop/import/locations.hpp"
#include "interop/import/specs/requirements.hpp"

#include <algorithm>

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
                       hint.empty() ? "it reads requirements files, environment.yml, "
                                      "pyproject.toml and other tools' locks"
                                    : hint);
}

void reject_other_formats(const std::vector<RequirementLine>& lines, const std::string& file) {
    for (const RequirementLine& line : lines) {
        const std::string& text = line.text;
        const Place place{file, line.number};
        if (text.starts_with("from setuptools ") || text == "import setuptools" ||
            text.starts_with("from distutils") || text == "[options]") {
            throw other_format(place, "the settings of setuptools",
                               "add the package itself, with `lockstep add \"NAME @ .\"`");
        }
        if (text.starts_with("[targets.") || text.starts_with("targets = [")) {
            throw other_format(place, "its own manifest or lock",
                               "copy " + ManifestFile().name +
                                   " and lockstep.lock into the project's folder");
        }
        if (text.starts_with("```")) {
            throw input_error(place, "this line marks a code block on a web page", {},
                              "delete it, and the one that closes the block");
        }
        if (text == "[packages]" || text == "\"_meta\": {") {
            throw other_format(place, "the files of Pipenv",
                               "import what `pipenv requirements --hash` prints");
        }
    }
    const std::string_view first = lines.empty() ? "" : std::string_view(lines.front().text);
    if (first.starts_with('{') || (first.starts_with('<') && !first.starts_with("<<"))) {
        throw other_format({file, lines.front().number},
                           first.starts_with('{') ? "JSON" : "a web page");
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
        !shared.find_links.empty() ||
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

} // namespace

SpecFormat spec_format(std::string_view text, const std::string& file) {
    reject_conflict_markers(text, file, manifest_conflict_hint);
    const std::vector<RequirementLine> lines = requirement_lines(text);
    reject_other_formats(lines, file);
    if (!lines.empty() && is_toml_line(lines.front().text)) {
        return SpecFormat::pyproject;
    }
    if (!lines.empty() && is_yaml_key(lines.front().text)) {
        return SpecFormat::environment;
    }
    const auto exported =
        std::ranges::count_if(lines, [](const auto& line) { return is_conda_export(line.text); });
    return static_cast<std::size_t>(exported) * 2 > lines.size() ? SpecFormat::conda_list
                                                                 : SpecFormat::requirements;
}

std::vector<Platform> platforms_of_specs(std::string_view text, const std::string& file) {
    return spec_format(text, file) == SpecFormat::environment ? environment_platforms(text, file)
                                                              : std::vector<Platform>{};
}

Import import_specs(std::string_view text, const std::string& file, const ImportScope& scope,
                    const Surroundings& surroundings) {
    SpecReading reading{file, scope, surroundings};
    switch (spec_format(text, file)) {
    case SpecFormat::requirements: {
        reading.result.format = "requirements.txt";
        RequirementsReader reader(reading, nullptr, surroundings.current);
        reader.read_text(text, file);
        reader.finish();
        if (requirement_lines(text).empty()) {
            reading.note({file, 0}, "the file lists nothing");
        }
        break;
    }
    case SpecFormat::environment:
        reading.result.format = "environment.yml";
        read_environment(reading, text);
        break;
    case SpecFormat::conda_list:
        reading.result.format = "conda list";
        read_conda_list(reading, text);
        break;
    case SpecFormat::pyproject:
        reading.result.format = "pyproject.toml";
        read_pyproject(reading, text);
        break;
    }
    keep_torch_on_pypi(reading);
    return std::move(reading.result);
}

} // namespace lockstep::interop
