#include "project/manifest/importing.hpp"

#include "base/io/listing.hpp"
#include "base/io/text_file.hpp"
#include "base/lists.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"
#include "interop/import/locks/importing.hpp"
#include "interop/import/manifest/adapting.hpp"
#include "interop/import/manifest/merging.hpp"
#include "interop/import/manifest/overruling.hpp"
#include "interop/import/python_setting.hpp"
#include "interop/import/specs/specs.hpp"
#include "lockfiles/manifest/edits.hpp"
#include "lockfiles/spec/settings.hpp"
#include "platforms/probe/host.hpp"
#include "project/manifest/machines.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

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

using CudaByPlatform = std::map<Platform, Level>;

/// A target for each platform that the files are made for, with this machine's first.
std::string manifest_for(const Session& session, const Project& project,
                         const std::vector<ForeignFile>& files, const std::string& python,
                         const CudaByPlatform& cuda) {
    const auto with_cuda = [&cuda](TargetFacts facts) {
        if (cuda.contains(facts.platform) && !facts.rocm) {
            facts.cuda = cuda.at(facts.platform);
        }
        return facts;
    };
    const HostProbe probe(session.variables);
    const TargetFacts host = with_cuda(portable_facts(probe.facts()));
    std::set<Platform> platforms;
    bool has_lock = false;
    for (const ForeignFile& file : files) {
        const auto own = file.is_lock ? interop::locks::platforms_of_lock(file.text, file.name)
                                      : interop::platforms_of_specs(file.text, file.name);
        platforms.insert(own.begin(), own.end());
        has_lock |= file.is_lock;
    }
    const std::string target = session.named_target();
    const auto named = std::find_if(platforms.begin(), platforms.end(),
                                    [&](Platform one) { return to_string(one) == target; });
    const Platform first = named != platforms.end() ? *named
                           : platforms.empty() || platforms.contains(host.platform)
                               ? host.platform
                               : *platforms.begin();
    if (first == host.platform) {
        reject_lost_gpu(probe, host, target, "--target");
    }
    std::string text = starter_manifest(
        !python.empty() || has_lock ? python : default_python,
        first == host.platform || !target.empty() ? first_target_name(session, host)
                                                  : to_string(first),
        first == host.platform ? host : with_cuda({.platform = first}));
    for (const Platform platform : platforms) {
        if (platform != first && target.empty()) {
            text = add_target(text, project.manifest_file().name, to_string(platform),
                              with_cuda({.platform = platform}));
        }
    }
    return text;
}

void check_choices_apply(const interop::ImportScope& parts, const std::vector<ForeignFile>& files) {
    const bool has_lock = std::ranges::any_of(files, &ForeignFile::is_lock);
    const bool has_parts =
        has_lock || std::ranges::any_of(files, [](const auto& file) {
            return interop::spec_format(file.text, file.name) == interop::SpecFormat::pyproject;
        });
    for (const auto& [option, given] : {std::pair{"--extra", !parts.extras.empty()},
                                        {"--group", !parts.groups.empty()},
                                        {"--all-extras", parts.all_extras},
                                        {"--all-groups", parts.all_groups}}) {
        if (given && !has_parts) {
            throw Error(ErrorCode::usage,
                        fmt::format("`{}` is for a pyproject.toml or a lock", option));
        }
    }
    if (!parts.environment.empty() && !has_lock) {
        throw Error(ErrorCode::usage, "`--environment` is for a pixi.lock");
    }
}

interop::Import read_import(const Session& session, const Project& project, const ForeignFile& file,
                            const interop::ImportScope& scope) {
    const interop::Surroundings surroundings{
        .current = fs::current_path(),
        .read = read_unless_folder,
        .exists = path_exists,
        .variables = {session.variables.begin(), session.variables.end()}};
    interop::Import import = file.is_lock
                                 ? interop::locks::import_lock(file.text, file.name, scope)
                                 : interop::import_specs(file.text, file.name, scope, surroundings);
    if (file.is_lock) {
        interop::restore_logins(import, file.text);
    }
    const fs::path folder = fs::absolute(file.name).lexically_normal().parent_path();
    interop::adapt_locations(import, fs::weakly_canonical(folder), project.directory());
    return import;
}

/// Packages are counted once, however many targets or markers name them.
std::string contents_in_words(const interop::Import& import) {
    std::set<std::string> requests;
    std::set<std::string> constraints;
    std::set<std::string> pins;
    const auto count = [&](const interop::ImportedSettings& settings) {
        for (const auto& request : settings.pypi) {
            requests.insert("pypi " + request.name);
        }
        for (const auto& request : settings.conda) {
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
    std::vector<std::string> parts{count_of(requests.size(), "request")};
    if (!constraints.empty()) {
        parts.push_back(count_of(constraints.size(), "constraint"));
    }
    if (!pins.empty()) {
        parts.push_back(count_of(pins.size(), "pin"));
    }
    return list_in_words(parts);
}

interop::ImportScope scope_of_import(interop::ImportScope scope, const Manifest& manifest,
                                     const std::string& target, const std::string& python) {
    scope.targets = manifest.targets;
    std::erase_if(scope.targets, [&](auto& one) { return !target.empty() && one.name != target; });
    for (TargetSpec& spec : scope.targets) {
        spec.python = python.empty() ? spec.python : python;
    }
    return scope;
}

/// A new manifest, whose targets have the CUDA that the packages of a conda lock were built for.
std::string new_manifest(const Session& session, const Project& project,
                         const interop::ImportScope& parts, const std::vector<ForeignFile>& files,
                         const std::string& python, std::vector<interop::ImportDiagnostic>& notes) {
    std::string text = manifest_for(session, project, files, python, {});
    const interop::ImportScope scope =
        scope_of_import(parts, project.manifest_of(text), "", python);
    CudaByPlatform cuda;
    for (const ForeignFile& file : files) {
        if (!file.is_lock || file.text.find("cuda") == std::string::npos ||
            interop::locks::platforms_of_lock(file.text, file.name).empty()) {
            continue;
        }
        interop::Import import = read_import(session, project, file, scope);
        for (const TargetSpec& target : scope.targets) {
            if (const auto level = import.targets[target.name].lacking_cuda;
                level && !target.facts.rocm && cuda.emplace(target.facts.platform, *level).second) {
                notes.emplace_back(Diagnostic{
                    .message = fmt::format(
                        "it has builds for CUDA, so the target for {} has `cuda = \"{}\"`",
                        to_string(target.facts.platform), level->str()),
                    .hint = "on a machine without such a GPU, name it with `--target`",
                    .place = Place{file.name},
                    .severity = Diagnostic::Severity::note});
            }
        }
    }
    return cuda.empty() ? text : manifest_for(session, project, files, python, cuda);
}

void report_import(Session& session, const ImportedManifest& imported, bool will_lock) {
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
    adopt_secrets(imported.secrets, session);
    if (will_lock && !imported.missing.empty()) {
        throw Error(ErrorCode::not_found,
                    "a lock would lack what " + quoted_in_words(imported.missing) + " lists", {},
                    "nothing was written; `--no-lock` imports the rest");
    }
}

} // namespace

std::string first_target_name(const Session& session, const TargetFacts& facts) {
    return !session.named_targets.empty() ? session.named_target()
           : facts.cuda || facts.rocm     ? "gpu"
                                          : "cpu";
}

ImportedManifest import_files(const Project& project, const std::optional<std::string>& manifest,
                              const ImportOptions& options, Session& session) {
    const std::vector<std::string>& files = options.files;
    const std::vector<ForeignFile> read = transformed(files, read_foreign_file);
    check_choices_apply(options.parts, read);
    const std::string chosen = parse_python_setting(options.python);
    interop::Import all;
    const std::string bytes =
        manifest ? *manifest
                 : new_manifest(session, project, options.parts, read, chosen, all.remarks);
    const std::string target = manifest ? edited_target(project, session) : "";
    const interop::ImportScope scope =
        scope_of_import(options.parts, project.manifest_of(bytes), target, chosen);
    ImportedManifest imported;
    for (const ForeignFile& file : read) {
        const interop::Import import = read_import(session, project, file, scope);
        imported.files.emplace_back(Json::Object{{"file", file.name}, {"format", import.format}});
        interop::combine_imports(all, import, file.name);
    }
    if (!chosen.empty()) {
        all.shared.python = interop::python_after_import(all.shared.python, chosen);
        for (auto& entry : all.targets) {
            std::string& own = entry.second.python;
            own = own.empty() ? "" : interop::python_after_import(own, chosen);
        }
    }
    if (!target.empty()) {
        interop::narrow_to_target(all, target);
    }
    SecretNamer namer(bytes, session.variables);
    interop::name_secrets(all, namer);
    imported.secrets = namer.named();
    interop::MergedManifest merged = interop::merge_import(bytes, project.shown_manifest(), all);
    imported.bytes = std::move(merged.bytes);
    imported.summary = contents_in_words(all) + " from " + quoted_in_words(files) +
                       (target.empty() ? "" : " into target `" + target + "`");
    imported.replaced = manifest ? std::move(merged.replaced) : std::vector<std::string>{};
    const Manifest after = project.manifest_of(imported.bytes);
    const auto overruled = interop::overruled_parts(all, after, project.shown_manifest());
    imported.remarks = std::move(all.remarks);
    append_all(imported.remarks, overruled);
    imported.missing = std::move(all.missing);
    report_import(session, imported, options.lock);
    return imported;
}

ImportOutcome import_into_project(const ImportOptions& options, Session& session) {
    const Project project = Project::find_or_here();
    const ManifestChange change(project, session);
    ImportOutcome outcome{import_files(project, change.before(), options, session)};
    ManifestChange::Wording wording{"Imported", "import", outcome.imported.summary};
    wording.what += change.before() ? "" : " into a new " + project.manifest_file().name;
    wording.kept = options.lock ? wording.kept : "has all that already";
    outcome.change = change.commit(outcome.imported.bytes, wording, options.lock);
    return outcome;
}

std::vector<std::string> importable_files(const fs::path& folder) {
    const std::vector<std::string> names = names_in(folder);
    std::vector<std::string> found;
    for (const std::string_view pattern : split_words(
             "uv.lock pixi.lock pylock*.toml *conda-lock.y*ml conda-*.lock environment.y*ml "
             "requirements.txt *environment*.y*ml conda.y*ml env.y*ml pyproject.toml "
             "*requirements*.txt requirements*.in")) {
        for (const std::string& name : names) {
            if (glob_matches(pattern, to_lower(name)) && leads_to_file(folder / name)) {
                add_once(found, name);
            }
        }
    }
    return found;
}

} // namespace lockstep
