#include "install/environment/generation.hpp"

#include "base/document/json_mapping.hpp"
#include "base/error.hpp"
#include "base/io/atomic.hpp"
#include "base/os/file_system.hpp"
#include "install/environment/bytecode_file.hpp"
#include "install/environment/edits.hpp"
#include "install/environment/start_file.hpp"
#include "install/tree/inventory.hpp"
#include "install/tree/system_python.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

namespace lockstep {
namespace {

constexpr const char* lock_file = ".lockstep-lock";
constexpr const char* record_file = ".lockstep-generation";
constexpr const char* scrap_file = ".lockstep-scrap";
constexpr std::time_t generation_time = 946'684'800;

void map_system_python(JsonMapping& json, SystemPython& python) {
    json.required("executable", python.executable);
    json.required("version", python.version);
    json.required("free_threaded", python.free_threaded);
}

/// All but `compile` are absent unless they are in use, so that other generations keep their
/// digests.
void map_tree_options(JsonMapping& json, TreeOptions& options) {
    json.required("compile", options.compile);
    json.optional("python", options.system_python, map_system_python);
    json.optional("slim", options.slim);
    json.optional("single_file", options.single_file);
    json.optional("local_sources", options.local_sources);
    json.optional("build_variables", options.build_variables);
    json.optional("allow_link_scripts", options.choices.allow_link_scripts);
    json.optional("skip_link_scripts", options.choices.skip_link_scripts);
    json.optional("prefer_files_from", options.choices.prefer_files_from);
}

void map_generation_record(JsonMapping& json, GenerationRecord& record) {
    json.required("digest", record.digest);
    json.required("path", record.path);
    json.required("options", record.options, map_tree_options);
    json.required("python_stamp", record.python_stamp);
    json.required("has_python", record.has_python);
}

TreeProblem damage_to(const fs::path& folder, const std::string& file) {
    return {file,
            path_exists(folder / file) ? TreeProblem::Kind::changed : TreeProblem::Kind::missing,
            ""};
}

} // namespace

Sha256 generation_digest(const LockedTarget& target, const TreeOptions& options) {
    const Json json = JsonMapping::write(options, map_tree_options);
    return Sha256::of(fmt::format("generation 1\n{}\n{}", section_digest(target).hex(),
                                  json.dump(Json::Layout::compact)));
}

std::vector<std::pair<std::string, std::string>> generation_files(const TreeRequest& request,
                                                                  bool has_python) {
    const auto& python = request.options.system_python;
    const GenerationRecord record{generation_digest(request.target, request.options),
                                  request.prefix, request.options,
                                  python ? interpreter_stamp(python->executable) : "", has_python};
    return {{lock_file, render_lock({{request.target}})},
            {record_file, JsonMapping::write(record, map_generation_record).dump() + "\n"}};
}

void mark_complete(const TreeRequest& request, const fs::path& tree) {
    const auto files = generation_files(request, path_exists(tree / "bin/python"));
    std::deque<AtomicFile> drafts;
    for (const auto& [name, contents] : files) {
        AtomicFile& draft = drafts.emplace_back((tree / name).string() + ".new", "", 0444);
        draft.write(contents);
        ::fchmod(draft.file().descriptor(), 0444);
        draft.close();
        set_generation_time(draft.draft());
    }
    ::unlink((tree / scrap_file).c_str());
    flush_file_system(tree); // covers the files that the tree shares with the cache
    for (AtomicFile& draft : drafts) {
        draft.commit(fs::path(draft.draft()).replace_extension());
    }
}

void mark_scrap(const fs::path& folder) {
    File(folder / scrap_file, O_WRONLY | O_CREAT).close();
}

bool is_scrap(const fs::path& folder) {
    return path_exists(folder / scrap_file);
}

void set_generation_time(const fs::path& path) {
    const std::array<timespec, 2> times{{{0, UTIME_NOW}, {generation_time, 0}}};
    if (::utimensat(AT_FDCWD, path.c_str(), times.data(), 0) != 0) {
        throw file_failure("set the time of", path);
    }
}

bool has_generation_files(const fs::path& folder) {
    return path_exists(folder / lock_file) || path_exists(folder / record_file);
}

std::optional<GenerationRecord> read_generation_record(const fs::path& folder) {
    const auto text = read_file_if_present(folder / record_file);
    if (!text) {
        return std::nullopt;
    }
    try {
        return JsonMapping::read<GenerationRecord>(Json::parse(*text), map_generation_record);
    } catch (const Error&) {
        return std::nullopt;
    }
}

std::optional<LockedTarget> read_installed_target(const fs::path& folder) {
    const auto text = read_file_if_present(folder / lock_file);
    if (!text) {
        return std::nullopt;
    }
    try {
        Lock lock = parse_lock(*text, lock_file);
        return lock.targets.size() == 1 ? std::optional(std::move(lock.targets[0])) : std::nullopt;
    } catch (const Error&) {
        return std::nullopt;
    }
}

bool lies_where_made(const fs::path& folder, const GenerationRecord& record) {
    std::error_code absent;
    return fs::equivalent(folder, record.path, absent);
}

bool seems_intact(const fs::path& folder, const GenerationRecord& record) {
    return lies_where_made(folder, record) &&
           (!record.has_python || path_exists(folder / "bin/python"));
}

DirectoryChanges quick_check_generation(const fs::path& folder, LostBytecode bytecode) {
    DirectoryChanges changes = compare_with_directory_index(folder, bytecode);
    if (!path_exists(folder / lock_file)) {
        changes.missing.insert(changes.missing.begin(), lock_file);
    }
    return changes;
}

TreeReport verify_generation(const fs::path& folder, Reporter& reporter) {
    TreeReport report;
    try {
        report = verify_tree(folder, reporter);
    } catch (const Error& error) {
        if (error.code() == ErrorCode::io) {
            throw;
        }
        report.problems.push_back(damage_to(folder, inventory_name));
    }
    if (!has_sound_directory_index(folder)) {
        report.problems.push_back(damage_to(folder, directory_index_name));
    }
    const auto record = read_generation_record(folder);
    const auto target = read_installed_target(folder);
    if (!target) {
        report.problems.push_back(damage_to(folder, lock_file));
    }
    if (!record || (target && record->digest != generation_digest(*target, record->options))) {
        report.problems.push_back(damage_to(folder, record_file));
    }
    if (record && has_damaged_bytecode_file(folder, record->digest)) {
        report.problems.push_back(damage_to(folder, bytecode_file_name));
    }
    if (record && has_damaged_start_file(folder, record->digest)) {
        report.problems.push_back(damage_to(folder, start_file_name));
    }
    std::ranges::sort(report.problems, {}, &TreeProblem::path);
    report.edited = edited_packages(folder);
    for (TreeProblem& problem : report.problems) {
        if (problem.kind == TreeProblem::Kind::changed && report.edited.contains(problem.package)) {
            problem.kind = TreeProblem::Kind::edited;
        }
    }
    return report;
}

} // namespace lockstep
