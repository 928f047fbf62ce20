#include "project/inspect/diff_operands.hpp"

#include "base/error.hpp"
#include "base/io/listing.hpp"
#include "base/io/text_file.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "compare/diff/installed.hpp"
#include "install/environment/generation.hpp"
#include "lockfiles/target_choice.hpp"
#include "platforms/probe/host.hpp"
#include "project/project.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

using diff::Snapshot;

std::string text_of_file(const fs::path& path) {
    return read_file_if_present(path).value_or("");
}

/// Each once, though conda links `python3.1` to `python3.12` and venv `lib64` to `lib`.
std::set<fs::path> site_folders(const fs::path& root) {
    std::vector<fs::path> places{root / "Lib/site-packages"};
    for (const char* lib : {"lib", "lib64"}) {
        for (const std::string& name : names_in(root / lib)) {
            if (name.starts_with("python") || name.starts_with("pypy")) {
                places.push_back(root / lib / name / "site-packages");
            }
        }
    }
    std::set<fs::path> folders;
    for (const fs::path& place : places) {
        if (leads_to_folder(place)) {
            folders.insert(fs::canonical(place));
        }
    }
    return folders;
}

/// venv writes `version`; uv and virtualenv write `version_info`.
std::string venv_python(const fs::path& root) {
    const std::string settings = text_of_file(root / "pyvenv.cfg");
    for (const std::string_view line : split(settings, '\n')) {
        const auto words = split(line, '=');
        if (words.size() == 2 &&
            (trim(words[0]) == "version" || trim(words[0]) == "version_info")) {
            return std::string(trim(words[1]));
        }
    }
    return "";
}

diff::InstalledProject read_project(const fs::path& info) {
    if (!fs::is_directory(info)) {
        return {.folder = info.string(), .metadata = text_of_file(info)};
    }
    return {.folder = info.string(),
            .metadata =
                text_of_file(info / (info.extension() == ".egg-info" ? "PKG-INFO" : "METADATA")),
            .wheel = text_of_file(info / "WHEEL"),
            .record = text_of_file(info / "RECORD"),
            .direct_url = text_of_file(info / "direct_url.json"),
            .installer = text_of_file(info / "INSTALLER"),
            .is_requested = fs::exists(info / "REQUESTED")};
}

/// Reads the records of a venv or conda environment that any tool made, and runs nothing in it.
/// Throws Error if the folder is neither.
diff::InstalledFiles read_installed_files(const fs::path& folder) {
    const std::set<fs::path> sites = site_folders(folder);
    if (sites.empty() && !fs::exists(folder / "conda-meta") && !fs::exists(folder / "pyvenv.cfg")) {
        throw Error(ErrorCode::invalid_input,
                    fmt::format("`{}` is not an environment", folder.string()),
                    {"it has no `pyvenv.cfg`, `conda-meta` or `site-packages`"},
                    "give the folder that holds `bin` and `lib`, or a lock file");
    }
    diff::InstalledFiles files{.python = venv_python(folder),
                               .lock = read_installed_target(folder)};
    for (const std::string& name : names_in(folder / "conda-meta")) {
        if (const fs::path path = folder / "conda-meta" / name; name.ends_with(".json")) {
            files.conda_records[path.string()] = read_file(path);
        }
    }
    for (const fs::path& site : sites) {
        for (const std::string& name : names_in(site)) {
            // pip hides a half-removed project behind `~`, and ignores a folder without metadata.
            if ((name.ends_with(".dist-info") || name.ends_with(".egg-info")) &&
                !name.starts_with('~')) {
                if (auto project = read_project(site / name); !project.metadata.empty()) {
                    files.projects.push_back(std::move(project));
                }
            }
        }
    }
    return files;
}

DiffInput from_bytes(const std::string& bytes, const std::string& label) {
    if (auto portable = diff::PortableFile::parse(bytes, label)) {
        return {.label = label, .portable = std::move(portable)};
    }
    DiffInput operand{label, diff::parse_snapshots(bytes, label)};
    operand.is_whole_lock =
        operand.sides.empty() || operand.sides[0].origin == Snapshot::Origin::lock;
    return operand;
}

DiffInput from_path(const fs::path& path, const std::string& label) {
    if (path == "/dev/null") { // what git passes for a file that one side lacks
        return {label, {}, true};
    }
    if (!fs::is_directory(path)) {
        return from_bytes(read_text_file(path), label);
    }
    if (const fs::path lock = Project(path).lock_path(); fs::exists(lock)) {
        return from_bytes(read_text_file(lock), label);
    }
    return {label, {diff::parse_environment(read_installed_files(path), label)}};
}

DiffInput from_project(const std::string& label, const Session& session) {
    return {label, diff::sides_of(session.project().read_lock(), label), true};
}

/// The file of `FILE` or `FILE:TARGET`, or "".
fs::path file_named_by(const std::string& text) {
    for (const std::string& name : {text, text.substr(0, text.rfind(':'))}) {
        if (leads_to_file(name)) {
            return name;
        }
    }
    return {};
}

ProcessResult file_at_revision(const std::string& revision, const fs::path& file,
                               const Variables& variables) {
    const fs::path path = fs::absolute(file).lexically_normal();
    fs::path folder = path.parent_path();
    while (!leads_to_folder(folder) && folder.has_relative_path()) {
        folder = folder.parent_path();
    }
    return run_process({.arguments = {"git", "cat-file", "blob",
                                      revision + ":./" + path.lexically_relative(folder).string()},
                        .variables = variables,
                        .directory = folder});
}

/// Splits at colons, but for those of a time in a revision such as `main@{10:30}`.
std::vector<std::string_view> git_fields(std::string_view text) {
    const std::size_t brace = text.find('}');
    const std::size_t end = text.find(':', brace == std::string_view::npos ? 4 : brace);
    auto fields = end == std::string_view::npos ? std::vector<std::string_view>()
                                                : split(text.substr(end + 1), ':');
    fields.insert(fields.begin(), text.substr(0, end).substr(4));
    return fields;
}

/// Reads `git:REV[:FILE][:TARGET]`, and leaves the target in `fields`.
DiffInput from_git(std::vector<std::string_view>& fields, const DiffOperand& other,
                   const Session& session) {
    const Variables& variables = session.variables;
    const std::string revision(fields[0]);
    if (revision.empty() || revision.starts_with('-')) {
        throw Error(ErrorCode::usage, fmt::format("`{}` is not a revision", revision), {},
                    "write one such as `git:HEAD~1`");
    }
    fields.erase(fields.begin());
    const std::string label = "git:" + revision;
    const auto project = session.try_project();
    std::vector<fs::path> files;
    if (!fields.empty() && !fields[0].empty()) {
        const ProcessResult shown = file_at_revision(revision, fields[0], variables);
        if (shown.status == 0) {
            const std::string file(fields[0]);
            fields.erase(fields.begin());
            return from_bytes(shown.out, label + ":" + file);
        }
        const bool is_file = fields.size() > 1 || fields[0].find('/') != std::string_view::npos ||
                             !file_named_by(std::string(fields[0])).empty();
        files.assign(is_file ? 1 : 0, fields[0]);
    }
    if (files.empty()) {
        const fs::path namesake = file_named_by(other.text);
        if (project || namesake.empty()) {
            files.push_back(session.project().lock_path());
        }
        files.insert(files.end(), namesake.empty() ? 0 : 1, namesake);
    }
    std::string complaint;
    for (const fs::path& file : files) {
        const ProcessResult shown = file_at_revision(revision, file, variables);
        if (shown.status == 0) {
            return from_bytes(shown.out, label);
        }
        complaint = complaint.empty() ? std::string(trim(shown.err)) : complaint;
    }
    const std::string name = files[0].filename();
    throw Error(ErrorCode::not_found, fmt::format("git has no {} at `{}`", name, revision),
                {complaint},
                complaint.find("not a git repository") != std::string::npos
                    ? "without git, name two targets or files, as in `lockstep diff :cpu :gpu`"
                    : fmt::format("`git log -- {}` lists the revisions that changed it", name));
}

DiffInput with_target(DiffInput operand, const std::string& target, const std::string& text,
                      const Variables& variables) {
    if (operand.portable) {
        operand.target = target;
        operand.label = text;
    } else {
        operand.pick(target, variables);
        operand.sides[0].label = text.starts_with(':') ? operand.sides[0].target.spec.name : text;
    }
    return operand;
}

} // namespace

const Snapshot* DiffInput::find(const std::string& name) const {
    return first_where(sides, [&](const Snapshot& side) { return side.target.spec.name == name; });
}

void DiffInput::pick(const std::string& name, const Variables& variables) {
    if (!is_whole_lock || sides.empty()) {
        throw Error(ErrorCode::usage, fmt::format("`{}` has no targets", label), {},
                    "only a lock has; leave out the `:` and the name after it");
    }
    const auto specs = transformed(sides, [](const Snapshot& side) { return &side.target.spec; });
    try {
        sides = std::vector{*find(choose_target(specs, name, HostProbe(variables)).name)};
    } catch (const Error& error) {
        const Error failure = error.within(fmt::format("cannot choose a target of `{}`", label));
        throw name.empty() ? failure.with_hint("name one, as in `FILE:TARGET`") : failure;
    }
    is_whole_lock = false;
}

DiffInput read_operand(const DiffOperand& given, const DiffOperand& other, const Session& session) {
    const Variables& variables = session.variables;
    const std::string& text = given.text;
    const auto label = [&](const std::string& usual) {
        return given.label.empty() ? usual : given.label;
    };
    if (text.empty()) {
        return from_project(label("lockstep.lock"), session);
    }
    if (path_exists(text)) {
        return from_path(text, label(text));
    }
    if (text.starts_with("git:")) {
        auto fields = git_fields(text);
        DiffInput operand = from_git(fields, other, session);
        return fields.empty()
                   ? operand
                   : with_target(std::move(operand), std::string(fields.back()), text, variables);
    }
    const std::size_t colon = text.rfind(':');
    const std::string place = text.substr(0, colon);
    if (!place.empty() && !path_exists(place)) {
        throw Error(ErrorCode::not_found, fmt::format("there is no file or folder `{}`", place), {},
                    fmt::format("for a target of this project, write `:{}`", place));
    }
    return with_target(place.empty() ? from_project("lockstep.lock", session)
                                     : from_path(place, place),
                       text.substr(colon + 1), text, variables);
}

} // namespace lockstep
