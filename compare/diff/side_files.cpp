#include "compare/diff/side_files.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"
#include "compare/diff/freeze.hpp"
#include "compare/diff/installed.hpp"
#include "interop/import/locations.hpp"
#include "interop/import/locks/target_settings.hpp"
#include "interop/import/specs/pipfile.hpp"
#include "interop/import/specs/requirement_lines.hpp"

#include <fmt/format.h>

namespace lockstep::diff {
namespace {

namespace locks = interop::locks;
using EntryKind = locks::LockEntry::Kind;

/// An explicit list has no dependencies, but a build string shows a package for Python.
std::optional<PackageName> project_of_build(const locks::LockEntry& entry, locks::Format format) {
    conda::Record record{.name = entry.name,
                         .channel =
                             entry.location.empty() ? interop::channel_name(entry.source) : "url",
                         .depends = texts_of(entry.conda.depends)};
    if (format == locks::Format::explicit_list &&
        (entry.conda.build.starts_with("py") ||
         entry.conda.build.find("py3") != std::string::npos)) {
        record.depends = {"python"};
    }
    return expected_project(record);
}

LockedPackage::Details details_of(const locks::Chosen& chosen, locks::Format format) {
    const locks::LockEntry& entry = *chosen.entry;
    const LockedFile file = chosen.file != nullptr ? LockedFile(*chosen.file) : LockedFile();
    if (entry.is_conda()) {
        LockedConda build = entry.conda;
        build.file = file;
        build.provides = project_of_build(entry, format);
        return build;
    }
    if (entry.kind == EntryKind::git || entry.kind == EntryKind::unusable) {
        return LockedGit{entry.commit, file, {entry.subdirectory}};
    }
    if (entry.kind == EntryKind::folder) {
        return LockedFolder{};
    }
    return chosen.file == nullptr ? LockedWheel{} : wheel_or_sdist(file);
}

LockedPackage package_of_chosen(const locks::Chosen& chosen, locks::Format format) {
    const locks::LockEntry& entry = *chosen.entry;
    const Ecosystem ecosystem = entry.is_conda() ? Ecosystem::conda : Ecosystem::pypi;
    LockedPackage package{.name = {ecosystem, entry.name},
                          .version = {ecosystem, entry.version},
                          .source =
                              SourceName(!entry.location.empty() ? "url"
                                         : entry.is_conda() ? interop::channel_name(entry.source)
                                                            : interop::index_name(entry.source)),
                          .extras = chosen.extras,
                          .requirements = spelt_as<pypi::Requirement>(chosen.requirements),
                          .requires_python = Spelt<pypi::SpecifierSet>(entry.requires_python.str()),
                          .details = details_of(chosen, format)};
    if (!entry.location.empty()) {
        package.url = entry.location == "./" ? "." : entry.location;
    }
    return package;
}

/// Where a lock has every dependency, what nothing depends on must have been asked for. conda
/// installs `pip` unasked.
void infer_requests(LockedTarget& target) {
    std::set<std::pair<bool, std::string>> needed{{true, "pip"}};
    for (const LockedPackage& package : target.packages) {
        for (const LockedMatchSpec& spec : conda_of(package).depends) {
            needed.emplace(true, locks::name_in_spec(spec.str(), true));
        }
        for (const LockedRequirement& requirement : package.requirements) {
            needed.emplace(false, locks::name_in_spec(requirement.str(), false));
        }
    }
    for (const LockedPackage& package : target.packages) {
        const bool is_conda = package.is_conda();
        if (needed.contains({is_conda, package.name})) {
            continue;
        }
        if (is_conda) {
            target.spec.requests.conda.push_back({.name = package.name});
        } else {
            target.spec.requests.pypi.push_back({.name = package.name});
        }
    }
}

/// Which part of the lock is compared, and which is not.
std::vector<std::string> reading_notes(const locks::ForeignLock& lock,
                                       const locks::Selection& selection,
                                       const TargetSpec& target) {
    std::string read = "read for " + to_string(target.facts.platform);
    if (lock.is_universal()) {
        read += " with Python " + selection.python;
    } else if (lock.environments.size() > 1 && selection.solve != nullptr) {
        read += fmt::format(", in the environment `{}`; `--environment` chooses another",
                            selection.solve->environment);
    }
    std::vector<std::string> notes;
    if (lock.is_universal() || lock.solves.size() > 1) {
        notes.push_back(read);
    }
    if (!selection.other_parts.empty()) {
        notes.push_back("extras and groups are left out unless `--extra`, `--group`, "
                        "`--all-extras` or `--all-groups` adds them");
    }
    for (const locks::Chosen& chosen : selection.packages) {
        if (chosen.lacks_file()) {
            notes.push_back(fmt::format("`{}` has no file of {} {} for this target", lock.file,
                                        chosen.entry->name, chosen.entry->version));
        }
    }
    return notes;
}

Snapshot snapshot_of_lock(const locks::ForeignLock& lock, const locks::Selection& selection,
                          const TargetSpec& target) {
    Snapshot side{.label = lock.file,
                  .origin = Snapshot::Origin::foreign,
                  .notes = reading_notes(lock, selection, target)};
    TargetSpec& spec = side.target.spec;
    spec.name = target.name;
    // A conda lock was solved for machines of which it tells no more than the platform.
    spec.facts =
        lock.is_universal() ? target.facts : TargetFacts{.platform = target.facts.platform};
    spec.python = selection.python;
    spec.requests.pypi = selection.requests;
    spec.policy.constraints = lock.constraints;
    spec.policy.overrides = lock.overrides;
    spec.policy.exclude_newer =
        selection.solve ? selection.solve->exclude_newer : lock.exclude_newer;
    take_python(side, selection.python);
    for (const locks::Chosen& chosen : selection.packages) {
        side.target.packages.push_back(package_of_chosen(chosen, lock.format));
        if (chosen.entry->kind == EntryKind::conda && chosen.entry->name == "python") {
            take_python(side, chosen.entry->version);
        }
    }
    if (lock.format == locks::Format::pixi || lock.format == locks::Format::conda_lock) {
        infer_requests(side.target);
    }
    finish_foreign(side);
    return side;
}

/// A lock starts with its version, after any comments or the marks of a merge.
bool is_own_lock(const std::string& text) {
    const auto lines = split(text, '\n');
    return std::ranges::any_of(lines, [](std::string_view line) {
        const std::string packed = replace_all(line, " ", "");
        return packed.starts_with("version=") && !packed.starts_with("version==");
    });
}

bool is_freeze_with_markers(const std::string& text) {
    const auto lines = interop::requirement_lines(text);
    return !trim(text).starts_with('{') && !is_own_lock(text) &&
           std::ranges::any_of(lines, [](const interop::RequirementLine& line) {
               return line.text.find(';') != std::string::npos;
           });
}

} // namespace

std::vector<Snapshot> parse_snapshots(std::string_view bytes, const std::string& file) {
    const std::string text = decode_text(bytes, file);
    std::vector<Snapshot> sides;
    if (interop::is_pipfile_lock(text)) {
        throw Error(ErrorCode::unsupported, "cannot compare `" + file + "`, a lock of Pipenv",
                    {"it does not name the files that its hashes are of"},
                    "compare what `pipenv requirements --hash` prints");
    }
    if (trim(text).starts_with('{')) {
        try {
            sides.push_back(parse_report(Json::parse(text)));
        } catch (const Error& error) {
            throw error.within("cannot read `" + file + "` as a report of pip");
        }
    } else if (is_own_lock(text)) {
        sides = sides_of(parse_lock(bytes, file), file);
    } else {
        sides.push_back(parse_freeze(text, file, nullptr));
    }
    for (Snapshot& side : sides) {
        side.label = file;
    }
    return sides;
}

std::optional<PortableFile> PortableFile::parse(std::string_view bytes, const std::string& file) {
    PortableFile portable;
    portable.text_ = decode_text(bytes, file);
    portable.file_ = file;
    if (interop::locks::is_lock(portable.text_)) {
        portable.lock_ = locks::read_lock(portable.text_, file);
    } else if (!is_freeze_with_markers(portable.text_)) {
        return std::nullopt;
    }
    return portable;
}

Snapshot PortableFile::read(const TargetSpec& target, const interop::ImportScope& scope) const {
    if (!lock_) {
        TargetSpec exact = target;
        exact.python = locks::python_for({}, target, {});
        return parse_freeze(text_, file_, &exact);
    }
    const locks::Selection selection = locks::select(*lock_, target, scope);
    if (!selection.refusal.empty()) {
        throw Error(ErrorCode::usage, fmt::format("cannot read `{}` for this target", file_),
                    {selection.refusal}, fmt::format("name another, as in `{}:PLATFORM`", file_));
    }
    return snapshot_of_lock(*lock_, selection, target);
}

} // namespace lockstep::diff
