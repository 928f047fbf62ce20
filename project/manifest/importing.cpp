#include "project/manifest/importing.hpp"

#include "base/io/listing.hpp"
#include "base/io/text_file.hpp"
#include "base/lists.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"
#include "interop/import/cuda_need.hpp"
#include "interop/import/defaults_channel.hpp"
#include "interop/import/locks/importing.hpp"
#include "interop/import/manifest/adapting.hpp"
#include "interop/import/manifest/followed.hpp"
#include "interop/import/manifest/merging.hpp"
#include "interop/import/manifest/overruling.hpp"
#include "interop/import/specs/specs.hpp"
#include "interop/import/stated_python.hpp"
#include "lockfiles/lock/selection.hpp"
#include "lockfiles/manifest/python_ranges.hpp"
#include "lockfiles/spec/settings.hpp"
#include "packages/pypi/name.hpp"
#include "project/lock/blocking_groups.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <ranges>

namespace lockstep {
namespace {

constexpr const char* any_python = ">=3.6";

struct ForeignFile {
    std::string name;
    std::string text;
    bool is_lock = false;
};

std::optional<std::string> read_unless_folder(const fs::path& path) {
    return leads_to_folder(path.parent_path()) && !leads_to_folder(path)
               ? read_text_file_if_present(path)
               : std::nullopt;
}

ForeignFile read_foreign_file(const std::string& name) {
    const auto bytes = read_unless_folder(fs::absolute(name));
    if (!bytes) {
        const bool is_folder = fs::is_directory(name);
        const auto found = importable_files(is_folder ? fs::path(name) : fs::current_path());
        throw Error(ErrorCode::not_found,
                    is_folder ? "`" + name + "` is a folder, not a file"
                              : "there is no file `" + without_secrets(name) + "`",
                    {},
                    found.empty() ? "name a requirements.txt, an environment.yml, a pyproject.toml "
                                    "or another tool's lock on this machine"
                                  : "the folder has " + quoted_in_words(found));
    }
    ForeignFile file{name, decode_text(*bytes, name)};
    file.is_lock = interop::locks::is_lock(file.text);
    return file;
}

/// The machines that the files are made for. Empty if they serve any.
std::vector<TargetFacts> machines_of(const std::vector<ForeignFile>& files,
                                     const interop::ImportScope& parts) {
    std::vector<TargetFacts> machines;
    for (const ForeignFile& file : files) {
        append_all(machines,
                   file.is_lock
                       ? interop::locks::machines_of_lock(file.text, file.name, parts)
                       : interop::machines_of_specs(file.text, file.name, parts.environment));
    }
    return machines;
}

void check_choices_apply(const interop::ImportScope& parts, const std::vector<ForeignFile>& files) {
    using Choices = interop::SpecChoices;
    const auto check = [&](const char* option, bool given, bool Choices::* kind, const char* fit) {
        if (given && std::ranges::none_of(files, [&](const ForeignFile& file) {
                return file.is_lock || interop::choices_of_specs(file.text, file.name).*kind;
            })) {
            throw Error(ErrorCode::usage, fmt::format("`{}` is for {}", option, fit));
        }
    };
    const char* has_extras = "a pyproject.toml, a setup.cfg or a lock";
    const char* has_groups = "a pyproject.toml, a pixi.toml, a Pipfile or a lock";
    check("--extra", !parts.extras.empty(), &Choices::extras, has_extras);
    check("--all-extras", parts.all_extras, &Choices::extras, has_extras);
    check("--group", !parts.groups.empty(), &Choices::groups, has_groups);
    check("--all-groups", parts.all_groups, &Choices::groups, has_groups);
    check("--environment", !parts.environment.empty(), &Choices::environments,
          "a pixi.toml or a pixi.lock");
}

std::optional<std::string> project_beside(const ForeignFile& file) {
    const auto bytes =
        read_unless_folder(fs::absolute(file.name).replace_filename("pyproject.toml"));
    return bytes ? std::optional(decode_unchecked(*bytes)) : std::nullopt;
}

interop::StatedPython python_stated_for(const ForeignFile& file) {
    interop::StatedPython stated;
    stated.read_header(file.text, file.name);
    const std::string name = (fs::path(file.name).parent_path() / ".python-version").string();
    if (const auto bytes = read_unless_folder(fs::absolute(name))) {
        stated.read_version_file(decode_text(*bytes, name), name);
    }
    return stated;
}

/// Whether the file is the manifest itself, and has no table that only an import reads.
bool is_followed_whole(const ForeignFile& file, const Project& project) {
    std::error_code absent;
    return project.manifest_file().is_pyproject() &&
           fs::equivalent(file.name, project.manifest_path(), absent) &&
           !contains_any(file.text,
                         {"[tool.poetry", "[tool.pixi", "[tool.pdm.dev-", "[tool.pdm.source"});
}

/// All that is left to take from such a file: which groups to install unasked.
interop::Import import_of_manifest(const interop::ImportScope& scope) {
    interop::Import import{.format = "pyproject.toml"};
    GroupChoice choice{
        .named = scope.groups, .all = scope.all_groups || scope.all_extras, .with_defaults = false};
    append_all(choice.named, scope.extras);
    import.default_groups = chosen_groups(scope.targets.front(), choice);
    for (const std::string& name : import.default_groups) {
        import.shared.groups[name];
    }
    return import;
}

/// What one file gives. `python`, if not empty, goes before the file's own.
interop::Import read_import(const Session& session, const Project& project, const ForeignFile& file,
                            interop::ImportScope scope, const std::string& python) {
    if (is_followed_whole(file, project)) {
        return import_of_manifest(scope);
    }
    const interop::StatedPython stated =
        python.empty() ? python_stated_for(file) : interop::StatedPython();
    for (TargetSpec& target : scope.targets) {
        target.python =
            python.empty() ? python_after_import(target.python, stated.setting()) : python;
    }
    const interop::Surroundings surroundings{
        .current = fs::current_path(),
        .read = read_unless_folder,
        .exists = path_exists,
        .variables = {session.variables.begin(), session.variables.end()},
        .list = names_in};
    interop::Import import =
        file.is_lock
            ? interop::locks::import_lock(file.text, file.name, scope, project_beside(file))
            : interop::import_specs(file.text, file.name, scope, surroundings);
    if (file.is_lock) {
        interop::restore_logins(import, file.text);
    }
    stated.apply_to(import);
    import.for_each_settings([&](interop::ImportedSettings& settings) {
        if (!settings.python.empty() || &settings == &import.shared) {
            settings.python = python_after_import(settings.python, python);
        }
    });
    const fs::path folder = fs::absolute(file.name).lexically_normal().parent_path();
    interop::adapt_locations(import, fs::weakly_canonical(folder), project.directory());
    if (project.manifest_file().is_pyproject() && project.has_manifest() &&
        fs::weakly_canonical(folder) == project.directory() &&
        (import.format == "uv.lock" || import.format == "poetry.lock" ||
         fs::path(file.name).filename() == "pyproject.toml")) {
        interop::drop_followed_settings(import, project.read_manifest(), scope);
    }
    return import;
}

/// The files, each read for the targets of one manifest.
struct FilesRead {
    std::string manifest;
    interop::ImportScope scope;
    std::vector<interop::Import> imports; ///< in the order of the files
};

/// With a `target`, for that one alone.
FilesRead read_for_manifest(std::string manifest, const std::string& target,
                            const std::vector<ForeignFile>& files, const ImportOptions& options,
                            const Project& project, const Session& session) {
    FilesRead read{std::move(manifest), options.parts};
    read.scope.targets = project.manifest_of(read.manifest).targets;
    std::erase_if(read.scope.targets,
                  [&](const TargetSpec& one) { return !target.empty() && one.name != target; });
    for (const ForeignFile& file : files) {
        read.imports.push_back(
            read_import(session, project, file, read.scope, parse_python_setting(options.python)));
    }
    return read;
}

/// Where a file leaves it open, conda takes a Python for which the packages were built. A version
/// that is held back may have no build for the usual one.
bool may_need_older_python(const interop::Import& import) {
    const auto is_held_back = [](const conda::MatchSpec& request) {
        return !request.version.contains(conda::Version::parse("99999"));
    };
    const std::string& python = import.shared.python;
    return (python.empty() || !is_digit(python.front())) &&
           std::ranges::any_of(import.shared.conda, is_held_back);
}

/// The same for a new manifest, whose targets have the CUDA that the files ask for.
FilesRead read_for_new_manifest(const std::vector<ForeignFile>& files, const ImportOptions& options,
                                const Project& project, const Session& session) {
    FirstTargets targets(session, machines_of(files, options.parts));
    const bool has_lock = std::ranges::any_of(files, &ForeignFile::is_lock);
    std::string python = !options.python.empty() || has_lock ? options.python : default_python;
    const auto read_all = [&] {
        return read_for_manifest(targets.manifest(project, python), "", files, options, project,
                                 session);
    };
    FilesRead read = read_all();
    std::vector<Diagnostic> notes;
    for (const TargetSpec& target : read.scope.targets) {
        std::optional<interop::CudaNeed> most;
        for (std::size_t i = 0; i < files.size(); ++i) {
            const auto need = interop::cuda_need(read.imports[i], target, files[i].name);
            most = need && (!most || need->level > most->level) ? need : most;
        }
        if (const std::string name = most ? targets.give_cuda(target.name, most->level) : "";
            !name.empty()) {
            notes.push_back(
                {fmt::format("this asks for CUDA, so the target `{}` has `cuda = \"{}\"`", name,
                             most->level.str()),
                 fmt::format("on a machine without such a GPU, pass `--target {}`", name),
                 most->place, Diagnostic::Severity::note});
        }
    }
    targets.check_host();
    const bool needs_older = options.python.empty() && !has_lock &&
                             std::ranges::any_of(read.imports, may_need_older_python);
    python = needs_older ? any_python : python;
    if (!notes.empty() || needs_older) {
        read = read_all();
        append_all(read.imports.front().remarks, notes);
    }
    return read;
}

bool names_packages(const interop::ImportedSettings& settings) {
    const Requests requests = settings.all_requests();
    return !requests.pypi.empty() || !requests.conda.empty() || !settings.constraints.empty() ||
           !settings.pypi_pins.empty() || !settings.conda_pins.empty();
}

/// A range of Pythons alone does not count, since nearly every pyproject.toml has one.
bool sets_anything(const interop::ImportedSettings& settings) {
    return names_packages(settings) || (!settings.python.empty() && is_digit(settings.python[0])) ||
           settings.indexes || settings.channels || settings.prerelease || settings.exclude_newer ||
           !settings.extra_indexes.empty() || !settings.find_links.empty() ||
           !settings.overrides.empty() || !settings.only_binary.empty() ||
           !settings.builds.empty() || !settings.variables.empty() ||
           !settings.package_index.empty() || !settings.torch_backend.empty();
}

/// Packages are counted once, however many targets or markers name them.
std::string contents_in_words(const interop::Import& import) {
    std::set<std::string> requests;
    std::set<std::string> constraints;
    std::set<std::string> pins;
    const auto count = [&](const interop::ImportedSettings& settings) {
        const Requests all = settings.all_requests();
        for (const auto& request : all.pypi) {
            requests.insert("pypi " + request.name);
        }
        for (const auto& request : all.conda) {
            requests.insert("conda " + request.name);
        }
        for (const auto& constraint : settings.constraints) {
            constraints.insert(constraint.name);
        }
        for (const auto& pin : settings.pypi_pins) {
            pins.insert("pypi " + pin.first);
        }
        for (const auto& pin : settings.conda_pins) {
            pins.insert("conda " + pin.first);
        }
    };
    count(import.shared);
    for (const auto& entry : import.targets) {
        count(entry.second);
    }
    std::vector<std::string> parts;
    if (!requests.empty()) {
        parts.push_back(count_of(requests.size(), "request"));
    }
    if (!constraints.empty()) {
        parts.push_back(count_of(constraints.size(), "constraint"));
    }
    if (!pins.empty()) {
        parts.push_back(count_of(pins.size(), "pin"));
    }
    return parts.empty() ? "no package" : list_in_words(parts);
}

std::string import_command_line(const ImportOptions& options, const Session& session) {
    std::vector<std::string> words{"lockstep", "import"};
    if (options.skip_unsupported) {
        words.emplace_back("--skip-unsupported");
    }
    const auto add = [&words](const char* option, const std::vector<std::string>& values) {
        for (const std::string& value : values) {
            if (!value.empty()) {
                words.insert(words.end(), {option, shell_quote(value)});
            }
        }
    };
    add("--target", {session.named_target()});
    add("--python", {options.python});
    add("--environment", {options.parts.environment});
    add("--extra", options.parts.extras);
    add("--group", options.parts.groups);
    add("--no-group", options.parts.skipped_groups);
    for (const auto& [option, given] : {std::pair{"--all-extras", options.parts.all_extras},
                                        {"--all-groups", options.parts.all_groups},
                                        {"--lock", options.lock}}) {
        if (given) {
            words.emplace_back(option);
        }
    }
    append_all(words, transformed(options.files, shell_quote));
    return join(words, " ");
}

void reject_losses(const std::vector<interop::ImportDiagnostic>& remarks,
                   const ImportOptions& options, const Session& session) {
    std::vector<std::string> causes;
    for (const interop::ImportDiagnostic& remark : remarks) {
        if (remark.is_loss) {
            add_once(causes, without_secrets(remark.text() +
                                             (remark.hint.empty() ? "" : "; " + remark.hint)));
        }
    }
    if (!causes.empty() && !options.skip_unsupported) {
        ImportOptions skipping = options;
        skipping.skip_unsupported = true;
        throw Error(ErrorCode::unsupported,
                    "the project would lack a part of " + quoted_in_words(options.files) +
                        ", so nothing was changed",
                    std::move(causes),
                    "to import the rest all the same, run\n" +
                        import_command_line(skipping, session));
    }
}

void check_skipped_groups(const interop::Import& all, const ImportOptions& options) {
    const auto known = sort_unique(transformed(all.parts, &interop::OptionalPart::name));
    for (const std::string& name : options.parts.skipped_groups) {
        if (!contains(known, name) && !name.ends_with("-extra")) {
            throw Error(
                ErrorCode::usage,
                fmt::format("there is no group `{}` in {}", name, quoted_in_words(options.files)),
                {}, known.empty() ? "" : "there is " + list_in_words(each_in_backticks(known)));
        }
    }
}

/// The groups of an import that a plain `sync` does not install.
std::vector<std::string> groups_on_request(interop::Import& import, const Manifest& manifest) {
    std::vector<std::string> names;
    import.for_each_settings([&](const interop::ImportedSettings& settings) {
        append_all(names, std::views::keys(settings.groups));
    });
    for (const TargetSpec& target : manifest.targets) {
        std::erase_if(names, [&](auto& name) { return contains(target.default_groups, name); });
    }
    return sort_unique(std::move(names));
}

/// Most setup.cfg files hold nothing but the settings of linters.
bool only_configures_tools(const fs::path& file) {
    return to_lower(file.filename().string()) == "setup.cfg" &&
           read_unless_folder(file).value_or("").find("[options") == std::string::npos;
}

void report_import(Session& session, const ImportedManifest& imported) {
    Reporter& reporter = session.reporter;
    std::set<std::string> noted;
    for (const interop::ImportDiagnostic& remark : imported.remarks) {
        const std::string words = without_secrets(remark.text());
        if (remark.severity == Diagnostic::Severity::warning) {
            reporter.warning(words, without_secrets(remark.hint));
        } else if (noted.insert(remark.message).second) {
            reporter.note(words + (remark.hint.empty() ? "" : "; " + without_secrets(remark.hint)));
        }
    }
    for (const std::string& words : imported.replaced) {
        reporter.note("the import replaces " + words);
    }
    if (const auto& names = imported.groups_on_request; !names.empty()) {
        reporter.note(fmt::format(
            "the group{} {} {} installed only when you ask, as with `lockstep sync --group {}`",
            names.size() == 1 ? "" : "s", list_first_in_words(each_in_backticks(names), 8),
            names.size() == 1 ? "is" : "are", names.front()));
    }
    adopt_secrets(imported.secrets, session);
}

ImportedManifest imported_manifest(const Project& project,
                                   const std::optional<std::string>& manifest,
                                   const ImportOptions& options, const Session& session) {
    const std::vector<ForeignFile> files = transformed(options.files, read_foreign_file);
    check_choices_apply(options.parts, files);
    const std::string target = manifest ? edited_target(project, session) : "";
    FilesRead read = manifest
                         ? read_for_manifest(*manifest, target, files, options, project, session)
                         : read_for_new_manifest(files, options, project, session);
    ImportedManifest imported;
    interop::Import all;
    for (std::size_t i = 0; i < files.size(); ++i) {
        interop::Import& import = read.imports[i];
        const std::string& name = files[i].name;
        const bool is_followed = is_followed_whole(files[i], project);
        if (is_followed) {
            import.remarks.emplace_back(
                Diagnostic{"this is the project's manifest, so its packages and groups count as "
                           "they stand",
                           "", Place{name}, Diagnostic::Severity::note});
        }
        imported.is_empty &=
            !is_followed && import.places.empty() && !import.has_settings(sets_anything);
        interop::remark_on_lacking_cuda(import, read.scope.targets, name);
        interop::replace_defaults(import, read.scope.targets, name);
        imported.files.emplace_back(Json::Object{{"file", name}, {"format", import.format}});
        interop::combine_imports(all, import, name);
    }
    check_skipped_groups(all, options);
    reject_losses(all.remarks, options, session);
    if (!target.empty()) {
        interop::narrow_to_target(all, target);
    }
    SecretNamer namer(read.manifest, session.variables);
    interop::name_secrets(all, namer);
    imported.secrets = namer.named();
    interop::MergedManifest merged =
        interop::merge_import(read.manifest, project.shown_manifest(), all);
    imported.bytes = std::move(merged.bytes);
    imported.summary = contents_in_words(all) + " from " + quoted_in_words(options.files) +
                       (target.empty() ? "" : " into target `" + target + "`");
    imported.replaced = manifest ? std::move(merged.replaced) : std::vector<std::string>{};
    const Manifest after = project.manifest_of(imported.bytes);
    const auto overruled = interop::overruled_parts(all, after, project.shown_manifest());
    imported.remarks = std::move(all.remarks);
    append_all(imported.remarks, transformed(overruled, interop::ImportDiagnostic::surprise));
    imported.groups_on_request = groups_on_request(all, after);
    imported.default_groups = all.default_groups;
    return imported;
}

/// After a failure to lock, gives the options that leave out the groups which are to blame. Throws
/// unless nobody has asked for those.
ImportOptions without_blocking_groups(const Project& project, const ImportedManifest& imported,
                                      ImportOptions options, const Error& failure,
                                      const Session& session) {
    const auto blamed =
        blocking_groups(project, project.manifest_of(imported.bytes), {}, failure, session);
    const auto groups = transformed(blamed, [](const auto& entry) { return entry.first; });
    const auto is_optional = [&](auto& name) { return contains(imported.groups_on_request, name); };
    if (groups.empty() || !std::ranges::all_of(groups, [&](const std::string& name) {
            return is_optional(name) || contains(imported.default_groups, name);
        })) {
        throw Error(failure);
    }
    append_all(options.parts.skipped_groups, groups);
    if (!std::ranges::all_of(groups, is_optional)) {
        std::erase_if(options.parts.groups, [&](const std::string& name) {
            return contains(groups, pypi::normalize_name(name));
        });
        throw failure.with_further_hint(
            fmt::format("the fault lies with {}; to import the rest, run\n{}",
                        groups_in_words(groups), import_command_line(options, session)));
    }
    for (const auto& [group, names] : blamed) {
        session.reporter.warning(
            fmt::format("the group `{}` is left out, since {} cannot be locked with the rest",
                        group, list_in_words(each_in_backticks(names))),
            "to see why, import again without `--lock`, and run `lockstep lock`");
    }
    return options;
}

} // namespace

ImportedManifest import_files(const Project& project, const std::optional<std::string>& manifest,
                              const ImportOptions& options, Session& session) {
    ImportedManifest imported = imported_manifest(project, manifest, options, session);
    report_import(session, imported);
    return imported;
}

ImportOutcome import_into_project(const ImportOptions& options, Session& session) {
    const Project project = session.project_or_here();
    const ManifestChange change(project, session);
    ImportOutcome outcome{import_files(project, change.before(), options, session)};
    if (outcome.imported.is_empty && !options.skip_unsupported) {
        throw Error(ErrorCode::invalid_input,
                    "there is no package to import in " + quoted_in_words(options.files), {},
                    "name the file, extra or group that lists the packages; `lockstep init` starts "
                    "a project without any");
    }
    const auto commit = [&] {
        ManifestChange::Wording wording{"Imported", "import", outcome.imported.summary};
        wording.what += change.before() ? "" : " into a new " + project.manifest_file().name;
        wording.kept = options.lock ? wording.kept : "has all that already";
        outcome.change = change.commit(outcome.imported.bytes, wording, options.lock);
    };
    try {
        commit();
    } catch (const Error& failure) {
        if (!options.lock) {
            throw;
        }
        const ImportOptions fewer =
            without_blocking_groups(project, outcome.imported, options, failure, session);
        outcome.imported = imported_manifest(project, change.before(), fewer, session);
        commit();
    }
    return outcome;
}

std::vector<std::string> importable_files(const fs::path& folder) {
    const std::vector<std::string> names = names_in(folder);
    std::vector<std::string> found;
    for (const std::string_view pattern : split_words(
             "uv.lock pixi.lock poetry.lock pipfile.lock pylock*.toml *conda-lock.y*ml "
             "conda-*.lock "
             "pixi.toml environment.y*ml requirements.txt *environment*.y*ml conda.y*ml env.y*ml "
             "pipfile pyproject.toml *requirements*.txt requirements*.in setup.cfg")) {
        for (const std::string& name : names) {
            if (glob_matches(pattern, to_lower(name)) && leads_to_file(folder / name) &&
                !only_configures_tools(folder / name)) {
                add_once(found, name);
            }
        }
    }
    return found;
}

} // namespace lockstep
