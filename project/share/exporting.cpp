#include "project/share/exporting.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "deploy/recipes/recipes.hpp"
#include "lockfiles/lock/secrets.hpp"
#include "lockfiles/spec/site.hpp"
#include "project/share/export_addresses.hpp"
#include "project/share/sections.hpp"

#include <algorithm>
#include <array>
#include <fmt/format.h>

namespace lockstep {
namespace {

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

void check_export_options(const ExportChoice& choice, const NamedFormat& named) {
    const auto require = [&](std::string_view option, bool given, bool applies,
                             std::string_view formats) {
        if (given && !applies) {
            throw Error(ErrorCode::usage,
                        fmt::format("`{}` does not apply to `--format {}`", option, named.name), {},
                        fmt::format("it is for {}", formats));
        }
    };
    require("--base", choice.base.has_value(), !named.format, "`dockerfile` and `apptainer`");
    require("--mirror-addresses", choice.mirror_addresses, named.format.has_value(),
            "the files of pip and conda");
    require("--no-hashes", choice.no_hashes,
            named.format == ExportFormat::requirements || named.format == ExportFormat::environment,
            "`requirements` and `environment`");
}

/// Empty for stdout.
fs::path export_destination(const std::string& given, const NamedFormat& named,
                            const Project& project, const Session& session) {
    if (given == "-") {
        return {};
    }
    if (given.empty() || given.ends_with('/') || leads_to_folder(given)) {
        throw Error(ErrorCode::usage, fmt::format("`--out` needs a file's name, not `{}`", given));
    }
    refuse_own_file(given, project);
    const fs::path out = fs::absolute(given);
    if (std::ranges::none_of(split_words(named.file_names), [&](std::string_view pattern) {
            return glob_matches(pattern, out.filename().string());
        })) {
        session.reporter.warning(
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
        const auto names = transformed(taken, [](const auto& entry) { return entry.second; });
        throw Error(ErrorCode::usage, "conda-lock.yml holds one target for each platform", {clash},
                    fmt::format("choose among them, as in `--target {}`", join(names, ",")));
    }
}

void note_groups_left_out(const std::vector<LockedTarget>& sections, const GroupChoice& choice,
                          Reporter& reporter) {
    std::vector<std::string> groups;
    for (const LockedTarget& section : sections) {
        append_all(groups, section.spec.default_groups);
    }
    groups = sort_unique(std::move(groups));
    if (!choice.is_asked() && !groups.empty()) {
        reporter.note(fmt::format("the export leaves out {}; `--group {}` adds {}",
                                  groups_in_words(groups), join(groups, ","),
                                  groups.size() == 1 ? "it" : "them"));
    }
}

/// `part` is what is asked for of `whole`.
interop::Export make_recipe(const ExportChoice& choice, const Session& session,
                            const Project& project, const LockedTarget& whole,
                            const LockedTarget& part) {
    reject_secrets_in_lock(part, "a container");
    reject_site_software(part.spec, "a container",
                         "`lockstep image --format squashfs` makes an image that keeps it");
    require_nothing_left_behind(part, project, session);
    const GroupChoice groups{.named = part.spec.default_groups,
                             .no_defaults = !whole.spec.default_groups.empty()};
    const auto recipe =
        choice.format == "dockerfile" ? deploy::dockerfile : deploy::apptainer_definition;
    return {.text = recipe(part, groups.options(), choice.base.value_or(""), project.directory(),
                           session.reporter),
            .packages = part.packages.size()};
}

interop::Export make_export(const ExportChoice& choice, const Session& session,
                            const Project& project, const std::vector<LockedTarget>& sections,
                            ExportFormat format, const fs::path& out) {
    for (const LockedTarget& section : sections) {
        // conda would install its own copy, or leave the packages without their library.
        if (!section.spec.site.provided.empty() && format != ExportFormat::pylock &&
            format != ExportFormat::requirements) {
            reject_site_software(section.spec, "a file for conda", "`lockstep pack` keeps it");
        }
    }
    const ExportRequest request{.format = format,
                                .sections = sections,
                                .project_dir = project.directory(),
                                .folder = out.empty() ? fs::current_path() : out.parent_path(),
                                .mirror_addresses = choice.mirror_addresses,
                                .hashes = !choice.no_hashes};
    return export_sections(request, session);
}

} // namespace

std::vector<std::string> export_format_names() {
    return transformed(export_formats, [](const auto& named) { return std::string(named.name); });
}

ExportOutcome export_project(const ExportChoice& choice, const Session& session) {
    const NamedFormat& named =
        *std::ranges::find(export_formats, choice.format, &NamedFormat::name);
    check_export_options(choice, named);
    const Project project = session.project();
    const fs::path out = export_destination(choice.out.value_or("-"), named, project, session);
    const bool takes_all = named.format == ExportFormat::conda_lock;
    const std::vector<LockedTarget> wholes =
        shared_sections(project, choice.frozen,
                        takes_all ? DefaultTargets::all : DefaultTargets::best_fit, session);
    check_export_targets(wholes, named);
    const std::vector<LockedTarget> sections = transformed(
        wholes, [&](const LockedTarget& whole) { return with_groups(whole, choice.groups); });
    note_groups_left_out(wholes, choice.groups, session.reporter);
    ExportOutcome outcome{
        named.format ? make_export(choice, session, project, sections, *named.format, out)
                     : make_recipe(choice, session, project, wholes.front(), sections.front()),
        section_names(sections), out, !named.format};
    if (!out.empty() && !session.dry_run) {
        make_directories(out.parent_path());
        write_file_atomically(out, outcome.text);
    }
    return outcome;
}

} // namespace lockstep
