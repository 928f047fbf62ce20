#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/out_file.hpp"
#include "cli/shared_sections.hpp"
#include "deploy/recipes/recipes.hpp"
#include "lockfiles/lock/secrets.hpp"
#include "project/exporting.hpp"

#include <algorithm>
#include <array>
#include <fmt/format.h>

namespace lockstep::cli {
namespace {

constexpr const char* export_details =
    R"(Writes a locked target as another tool's file, and says what that format cannot hold.

  pylock, requirements     wheels and source packages, for pip and uv
  conda-explicit           conda packages, for conda and micromamba
  environment              both, as an environment.yml
  conda-lock               both, for all targets unless `--target` names some
  dockerfile, apptainer    a container recipe that installs from the lock

Examples:
  lockstep export --format pylock --out pylock.toml
  lockstep export --format requirements --target gpu > requirements.txt
  lockstep export --format conda-lock --out conda-lock.yml --mirror-addresses)";

struct NamedFormat {
    std::string_view name;
    std::optional<ExportFormat> format; ///< nothing for a container recipe
    std::string_view file_names;        ///< the patterns by which its readers know it
    std::string_view usual_name;
};

constexpr std::array export_formats{
    NamedFormat{"pylock", ExportFormat::pylock, "pylock.toml pylock.*.toml", "pylock.toml"},
    NamedFormat{"requirements", ExportFormat::requirements, "*", ""},
    NamedFormat{"conda-explicit", ExportFormat::conda_explicit, "*", ""},
    NamedFormat{"conda-lock", ExportFormat::conda_lock, "*-lock.yml *-lock.yaml", "conda-lock.yml"},
    NamedFormat{"environment", ExportFormat::environment, "*.yml *.yaml", "environment.yml"},
    NamedFormat{"dockerfile", std::nullopt, "*", ""},
    NamedFormat{"apptainer", std::nullopt, "*", ""},
};

void check_export_options(const Invocation& invocation, const NamedFormat& named) {
    const auto require = [&](std::string_view option, bool applies, std::string_view formats) {
        if (invocation.has(option) && !applies) {
            throw Error(ErrorCode::usage,
                        fmt::format("`{}` does not apply to `--format {}`", option, named.name), {},
                        fmt::format("it is for {}", formats));
        }
    };
    require("--base", !named.format, "`dockerfile` and `apptainer`");
    require("--mirror-addresses", named.format.has_value(), "the files of pip and conda");
    require("--no-hashes",
            named.format == ExportFormat::requirements || named.format == ExportFormat::environment,
            "`requirements` and `environment`");
}

/// Empty for stdout.
fs::path export_destination(Invocation& invocation, const NamedFormat& named) {
    const std::string given = invocation.value("--out");
    if (!invocation.has("--out") || given == "-") {
        return {};
    }
    std::error_code absent;
    if (given.empty() || given.ends_with('/') || fs::is_directory(given, absent)) {
        throw Error(ErrorCode::usage, fmt::format("`--out` needs a file's name, not `{}`", given));
    }
    const fs::path out = fs::absolute(out_file(invocation));
    const auto patterns = split_words(named.file_names);
    if (std::none_of(patterns.begin(), patterns.end(), [&](std::string_view pattern) {
            return glob_matches(pattern, out.filename().string());
        })) {
        invocation.console().warning(
            fmt::format("installers know this format by its name, and will not know `{}`", given),
            fmt::format("call it `{}`", named.usual_name));
    }
    return fs::weakly_canonical(out.parent_path()) / out.filename();
}

void check_export_targets(const std::vector<LockedTarget>& sections, const NamedFormat& named) {
    if (named.format != ExportFormat::conda_lock && sections.size() != 1) {
        throw Error(ErrorCode::usage, fmt::format("`--format {}` holds one target", named.name), {},
                    "export each target to a file of its own");
    }
    std::map<Platform, std::string> taken;
    std::string clash;
    for (const LockedTarget& section : sections) {
        const TargetSpec& spec = section.spec;
        if (const auto [first, is_new] = taken.emplace(spec.facts.platform, spec.name); !is_new) {
            clash = fmt::format("`{}` and `{}` are both for {}", first->second, spec.name,
                                to_string(spec.facts.platform));
        }
    }
    if (!clash.empty()) {
        std::vector<std::string> names;
        names.reserve(taken.size());
        for (const auto& [platform, name] : taken) {
            names.push_back(name);
        }
        throw Error(ErrorCode::usage, "conda-lock.yml holds one target for each platform", {clash},
                    fmt::format("choose among them, as in `--target {}`", join(names, ",")));
    }
}

interop::Export make_export(Invocation& invocation, const Project& project,
                            const std::vector<LockedTarget>& sections, const NamedFormat& named,
                            const fs::path& out) {
    if (!named.format) {
        reject_secrets_in_lock(sections.front(), "a container");
        const auto recipe =
            named.name == "dockerfile" ? deploy::dockerfile : deploy::apptainer_definition;
        return {.text = recipe(sections.front(), invocation.value("--base"), project.directory(),
                               invocation.console()),
                .packages = sections.front().packages.size()};
    }
    ExportRequest request{.format = *named.format,
                          .project_dir = project.directory(),
                          .folder = out.empty() ? fs::current_path() : out.parent_path(),
                          .mirror_addresses = invocation.has("--mirror-addresses"),
                          .hashes = !invocation.has("--no-hashes")};
    for (const LockedTarget& section : sections) {
        request.sections.push_back(&section);
    }
    return export_sections(request, invocation.fetch_settings(), invocation.console());
}

Json export_json(const Invocation& invocation, const std::vector<LockedTarget>& sections,
                 const interop::Export& result, const fs::path& out) {
    Json::Array notices;
    for (const interop::ExportNotice& notice : result.notices) {
        notices.emplace_back(Json::Object{
            {"message", notice.message}, {"hint", notice.hint}, {"left_out", notice.left_out}});
    }
    return Json::Object{{"format", invocation.value("--format")},
                        {"targets", section_names(sections)},
                        {"file", out.empty() ? Json() : Json(out.string())},
                        {"packages", result.packages},
                        {"notices", std::move(notices)},
                        {"text", result.text},
                        {"dry_run", invocation.dry_run}};
}

int run_export(Invocation& invocation) {
    const NamedFormat& named =
        *std::find_if(export_formats.begin(), export_formats.end(),
                      [&](const auto& each) { return each.name == invocation.value("--format"); });
    check_export_options(invocation, named);
    const Project project = Project::find(fs::current_path());
    const fs::path out = export_destination(invocation, named);
    const bool takes_all = named.format == ExportFormat::conda_lock;
    const std::vector<LockedTarget> sections = shared_sections(
        invocation, project, takes_all ? DefaultTargets::all : DefaultTargets::best_fit);
    check_export_targets(sections, named);

    const interop::Export result = make_export(invocation, project, sections, named, out);
    Console& console = invocation.console();
    if (!out.empty() && !invocation.dry_run) {
        make_directories(out.parent_path());
        write_file_atomically(out, result.text);
    }
    if (invocation.json()) {
        console.write(export_json(invocation, sections, result, out).dump() + "\n");
    } else if (out.empty()) {
        console.write(result.text);
    }
    for (const interop::ExportNotice& notice : result.notices) {
        console.warning(notice.message, notice.hint);
    }
    if (!out.empty()) {
        console.status(fmt::format("{} {} of {} to `{}`",
                                   invocation.dry_run ? "Would export" : "Exported",
                                   named.format ? count_of(result.packages, "package") : "a recipe",
                                   sections_in_words(sections), invocation.value("--out")));
    }
    return exit_done;
}

} // namespace

Command export_command() {
    std::vector<std::string> formats;
    formats.reserve(export_formats.size());
    for (const NamedFormat& named : export_formats) {
        formats.emplace_back(named.name);
    }
    return {
        .name = "export",
        .summary = "Write the lock as a file for pip, uv, conda or a container",
        .details = export_details,
        .options = {{"--format", "what to write", Option::Takes::one, "FORMAT", formats, true},
                    {"-o,--out", "the file to write, in place of stdout", Option::Takes::one,
                     "FILE"},
                    {"--mirror-addresses", "write this machine's mirrors, not the sources' own "
                                           "addresses"},
                    {"--no-hashes", "leave the hashes out of the lines for pip"},
                    {"--base", "the image that a recipe starts from", Option::Takes::one, "IMAGE"},
                    frozen_option()},
        .run = run_export};
}

} // namespace lockstep::cli
