#include "project/manifest/starting.hpp"

#include "base/document/toml_text.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"
#include "interop/import/stated_python.hpp"
#include "lockfiles/manifest/edits.hpp"
#include "lockfiles/manifest/pyproject.hpp"
#include "lockfiles/manifest/python_ranges.hpp"
#include "lockfiles/manifest/request_edits.hpp"
#include "packages/pypi/name.hpp"
#include "platforms/probe/host.hpp"
#include "project/manifest/first_targets.hpp"
#include "project/manifest/importing.hpp"
#include "project/manifest/machines.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

/// conda's users ask for Python among the packages, as in `python=3.11`.
InitOptions with_python_apart(const InitOptions& typed) {
    InitOptions options = typed;
    options.requests.clear();
    for (const std::string& request : typed.requests) {
        if (request.starts_with("python") && request.find_first_of("=<>~ ") == 6) {
            options.python = request.substr(request.starts_with("python==") ? 8 : 6);
        } else if (request != "python" && request != "python3") {
            options.requests.push_back(request);
        }
    }
    options.python = typed.python.empty() ? options.python : typed.python;
    return options;
}

TargetFacts first_facts(const Session& session) {
    const HostProbe host(session.variables);
    TargetFacts facts = portable_facts(host.facts());
    reject_lost_gpu(host, facts, session.named_target(), "--target");
    return facts;
}

/// A first manifest, which holds what `files` ask for, if there are any.
ImportedManifest first_manifest(const Project& project, const InitOptions& options,
                                const std::vector<std::string>& files, Session& session) {
    if (!files.empty()) {
        return import_files(project, std::nullopt,
                            {.files = files, .python = options.python, .lock = !options.no_lock},
                            session);
    }
    const TargetFacts facts = first_facts(session);
    const std::string target = first_target_name(session, facts);
    return {.bytes = starter_manifest(options.python.empty() ? default_python : options.python,
                                      target, facts),
            .summary = fmt::format("this machine as target `{}`", target)};
}

Error already_a_project(const std::string& what) {
    return {
        ErrorCode::conflict,
        what,
        {},
        "add packages to it with `lockstep add`, or this machine with `lockstep probe --add NAME`"};
}

std::vector<std::string> shown_importables(const Project& project) {
    return transformed(importable_files(project.directory()), [&](const std::string& file) {
        return shown_path(project.directory() / file);
    });
}

std::string with_first_requests(const std::string& bytes, const Project& project,
                                const InitOptions& options, Session& session) {
    return add_requests(bytes, project.shown_manifest(), "", options.list(),
                        with_secrets_named(session, bytes, options.requests));
}

/// The target of a lockstep.toml that is as `init` writes one without packages, and so holds
/// nothing of the user's. Nothing for any other.
std::optional<TargetSpec> untouched_starter(const Project& project) try {
    const std::string bytes = read_file(project.manifest_path());
    const TargetSpec spec = project.manifest_of(bytes).targets.front();
    return bytes == starter_manifest(spec.python, spec.name, spec.facts) ? std::optional(spec)
                                                                         : std::nullopt;
} catch (const Error&) {
    return std::nullopt;
}

/// The folder's name, if that can be a project's and no request has it.
std::string new_project_name(const Project& project, const std::vector<std::string>& requests) {
    const std::string folder = replace_all(project.directory().filename().string(), " ", "-");
    const std::string name = pypi::is_valid_name(folder) ? pypi::normalize_name(folder) : "my";
    const bool is_taken =
        name == "my" || std::ranges::any_of(requests, [&](const std::string& request) {
            return pypi::normalize_name(leading_word(request, "-_.")) == name;
        });
    return is_taken ? name + "-project" : name;
}

std::string python_of_version_file(const Project& project) {
    const fs::path path = project.directory() / ".python-version";
    interop::StatedPython stated;
    if (leads_to_file(path)) {
        stated.read_version_file(decode_text(read_file(path), shown_path(path)), shown_path(path));
    }
    return stated.setting();
}

/// The newest Python often lacks wheels, so a range gets the usual one, or the nearest that it has.
std::string python_for(const std::string& range, const std::string& stated) {
    for (const std::string& python : {stated, std::string(default_python)}) {
        if (!python.empty() && python_of_both(python, range)) {
            return python;
        }
    }
    const std::vector<pypi::Version> pythons = pythons_within(range);
    const auto* newer = first_where(pythons, [](const pypi::Version& each) {
        return each > pypi::Version::parse(default_python);
    });
    return pythons.empty()
               ? ""
               : fmt::format("3.{}", (newer != nullptr ? *newer : pythons.back()).number(1));
}

/// `bytes` with `[tool.lockstep]` and its Python. A table that has no target yet is completed.
std::string with_table_for(const std::string& bytes, const Project& project, std::string python) {
    const std::string file = project.shown_manifest();
    const std::string text = decode_text(bytes, file);
    reject_conflict_markers(text, file, manifest_conflict_hint);
    const TomlValue document = TomlValue::parse(text, file);
    if (!members_in(member_at(document, "tool.lockstep.targets")).empty()) {
        throw already_a_project("pyproject.toml is this folder's manifest already");
    }
    if (python.empty() && member_at(document, "tool.lockstep.python") == nullptr) {
        python = python_for(required_python(document), python_of_version_file(project));
    }
    return with_lockstep_table(bytes, file, python);
}

/// Whether the pyproject.toml has any of these tables below `[tool]`.
bool has_tool_table(const std::string& bytes, const Project& project, std::string_view paths) {
    const std::string file = project.shown_manifest();
    const TomlValue document = TomlValue::parse(decode_text(bytes, file), file);
    return std::ranges::any_of(split_words(paths), [&document](std::string_view path) {
        return member_at(document, "tool." + std::string(path)) != nullptr;
    });
}

InitOutcome init_pyproject(const fs::path& folder, InitOptions options, Session& session) {
    const Project project(folder, ManifestFile::pyproject());
    const Project plain(folder, ManifestFile());
    const ManifestChange change(project, session);
    const std::optional<TargetSpec> starter = untouched_starter(plain);
    if (!starter && fs::exists(fs::symlink_status(plain.manifest_path()))) {
        throw Error(ErrorCode::conflict, "this folder already has a " + plain.manifest_file().name,
                    {"a project has one manifest"},
                    fmt::format("move `{}` away, run this again, and then add what it asked for",
                                plain.shown_manifest()));
    }
    if (starter && options.python.empty() && starter->python != default_python) {
        options.python = starter->python;
    }
    const bool keeps_target = starter && session.named_targets.empty();
    const TargetFacts facts = keeps_target ? starter->facts : first_facts(session);
    const std::string target = keeps_target ? starter->name : first_target_name(session, facts);
    const std::string before =
        change.before() ? *change.before()
                        : starter_pyproject(new_project_name(project, options.requests),
                                            options.python.empty()
                                                ? python_for("", python_of_version_file(project))
                                                : options.python);
    const std::string after =
        with_first_requests(add_target(with_table_for(before, project, options.python),
                                       project.shown_manifest(), target, facts),
                            project, options, session);
    // Until these are imported, a lock would take a private package's namesake from PyPI.
    const bool has_other_indexes = has_tool_table(after, project, "poetry.source pdm.source");
    const std::string machine = fmt::format("with this machine as target `{}`", target);
    InitOutcome outcome{
        .change = change.commit(
            after,
            change.before()
                ? ManifestChange::Wording{"Added", "add",
                                          "`[tool.lockstep]` to pyproject.toml, " + machine}
                : ManifestChange::Wording{"Created", "create", "pyproject.toml " + machine},
            !options.no_lock && !has_other_indexes),
        .has_packages =
            !options.requests.empty() || !project.manifest_of(after).shared.requests.pypi.empty(),
        .importable = shown_importables(project)};
    std::erase(outcome.importable, shown_path(project.manifest_path()));
    if (has_other_indexes ||
        has_tool_table(after, project,
                       "pixi poetry.group poetry.dev-dependencies pdm.dev-dependencies")) {
        outcome.importable.push_back(shown_path(project.manifest_path()));
    }
    if (starter && !session.dry_run) {
        remove_tree(plain.manifest_path());
        session.on_step(
            fmt::format("Removed {}, which asked for nothing", plain.manifest_file().name));
    }
    return outcome;
}

InitOutcome init_plain(const Project& project, const InitOptions& options, const InitQuestions& ask,
                       Session& session) {
    const std::string& name = project.manifest_file().name;
    const ManifestChange change(project, session);
    if (fs::exists(fs::symlink_status(project.manifest_path()))) {
        throw already_a_project("this folder already has a " + name);
    }
    InitOutcome outcome{.importable = shown_importables(project)};
    std::vector<std::string> files;
    if (const auto chosen =
            outcome.importable.empty() ? std::nullopt : ask.files_to_import(outcome.importable)) {
        files = *chosen;
        outcome.importable.clear();
    }
    const ImportedManifest first = first_manifest(project, options, files, session);
    outcome.change =
        change.commit(with_first_requests(first.bytes, project, options, session),
                      {"Created", "create", name + " with " + first.summary}, !options.no_lock);
    outcome.has_packages = !options.requests.empty() || !files.empty();
    return outcome;
}

/// What does the same as `options` with pyproject.toml as the manifest, once they have been used.
std::string pyproject_command(const Project& project, const InitOptions& options,
                              const Session& session) {
    std::vector<std::string> words{"lockstep", "init", "--pyproject"};
    if (!session.named_project.empty()) {
        words.insert(words.end(), {"--project", shell_quote(session.named_project.string())});
    }
    if (options.requests.empty()) {
        return join(words, " ");
    }
    if (options.conda) {
        words.emplace_back("--conda");
    }
    for (const auto& [option, value] :
         {std::pair("--python", options.python), {"--target", session.named_target()}}) {
        if (!value.empty()) {
            words.insert(words.end(), {option, shell_quote(value)});
        }
    }
    append_all(words, transformed(options.requests, shell_quote));
    return fmt::format("rm {} && {}", shell_quote(project.shown_manifest()), join(words, " "));
}

} // namespace

std::optional<std::vector<std::string>> files_meant(const std::string& answer,
                                                    const std::vector<std::string>& files) {
    if (answer.empty() || answer == "y" || answer == "yes") {
        return {{files.front()}};
    }
    std::vector<std::string> chosen;
    if (answer == "n" || answer == "no") {
        return chosen;
    }
    for (const std::string_view word : split_words(answer)) {
        const auto number = parse_unsigned(word).value_or(0);
        if (number == 0 || number > files.size()) {
            return std::nullopt;
        }
        chosen.push_back(files[number - 1]);
    }
    return chosen;
}

InitOutcome init_project(const InitOptions& options, const InitQuestions& ask, Session& session) {
    reject_mistaken_requests(options.requests);
    const InitOptions wanted = with_python_apart(options);
    const Project project(session.start_folder());
    if (project.manifest_file().is_pyproject()) {
        Project::try_find(project.directory()); // refuses two manifests
        return init_pyproject(project.directory(), wanted, session);
    }
    const bool offers = !options.pyproject && !path_exists(project.manifest_path()) &&
                        leads_to_file(project.directory() / ManifestFile::pyproject().name);
    const std::optional<bool> answer = offers ? ask.follow_pyproject() : std::nullopt;
    if (answer.value_or(options.pyproject)) {
        return init_pyproject(project.directory(), wanted, session);
    }
    InitOutcome outcome = init_plain(project, wanted, ask, session);
    if (offers && !answer) {
        outcome.pyproject_command = pyproject_command(project, wanted, session);
    }
    return outcome;
}

} // namespace lockstep
