#include "project/environment/on_node.hpp"

#include "base/interrupt.hpp"
#include "base/lists.hpp"
#include "base/os/file_system.hpp"
#include "base/program.hpp"
#include "base/text.hpp"
#include "install/environment/start_file.hpp"
#include "install/environment/startup_hook.hpp"
#include "install/environment/uses.hpp"
#include "install/node/partial_copy.hpp"
#include "install/node/storage.hpp"
#include "project/environment/placement.hpp"
#include "project/environment/single_file.hpp"
#include "project/environment/use.hpp"

#include <fmt/format.h>

namespace lockstep {
namespace {

bool descends_from_staged(const Environment& environment, const Session& session) {
    return variable(session.variables, staged_variable) == environment.folder.native();
}

/// Holds the job, a colon, and the folder that the user has named.
constexpr const char* staged_place_variable = "LOCKSTEP_STAGED_IN";

/// A child has its parent's settings, unless it is another job: that may have a folder of its own.
Placement placement_for(const Environment& environment, const Session& session) {
    const std::string parents = variable(session.variables, staged_place_variable);
    const std::string job = batch_job(session.variables) + ':';
    if (!descends_from_staged(environment, session) || !parents.starts_with(job)) {
        return placement_of(
            placement_settings_in(environment.project_dir, environment.target.spec.name), session);
    }
    if (!variable(session.variables, "LOCKSTEP_STAGE").empty()) {
        return placement_of({.stages = true}, session);
    }
    Placement placement;
    if (parents != job) {
        placement.stage_folder = parents.substr(job.size());
    }
    return placement;
}

std::string generation_name_of(const Environment& environment) {
    return environment.own_prefix()
        .generation_of(environment.folder.filename().string())
        .value_or("");
}

/// Nothing if the job is to run from the shared tree.
std::optional<fs::path> partial_copy_of(const Environment& environment, const Placement& placement,
                                        const Session& session) try {
    const Prefix prefix = environment.own_prefix();
    const std::string generation = generation_name_of(environment);
    const EarlierStarts starts = EarlierStarts::of(prefix, generation);
    return take_node_copy({.prefix = prefix,
                           .generation = generation,
                           .variant = starts.variant(),
                           .folders = node_folders(placement.stage_folder, session.variables),
                           .fill =
                               [&](const fs::path& link) {
                                   make_partial_copy(
                                       {prefix, generation, environment.target, starts}, link);
                               },
                           .is_for_child = descends_from_staged(environment, session)},
                          session.variables, session.reporter);
} catch (const Error& error) {
    if (error.code() == ErrorCode::hash_mismatch) {
        throw;
    }
    const std::string words =
        "Python starts from the shared file system, which is slower: " + error.root_cause();
    if (error.code() == ErrorCode::invalid_input) {
        session.reporter.warning(words, error.hint());
    } else if (placement.stage_folder) {
        session.reporter.note(words);
    } else {
        session.reporter.detail(words);
    }
    return std::nullopt;
}

bool is_python_in(const fs::path& program, const fs::path& folder) {
    const std::string name = program.filename();
    return program.parent_path() == folder / "bin" &&
           name.substr(0, name.find_last_not_of("0123456789.") + 1) == "python";
}

/// The words after the interpreter, if the program is the generation's Python or a script for it.
std::optional<std::vector<std::string>> python_arguments(const Start& start,
                                                         const fs::path& folder) {
    std::vector<std::string> words = start.command;
    if (!start.program || start.program->parent_path() != folder / "bin") {
        return std::nullopt;
    }
    if (is_python_in(*start.program, folder)) {
        words.erase(words.begin());
        return words;
    }
    constexpr std::size_t longest_line = 256;
    const std::string head = read_part(File::open_to_read(*start.program), 0, longest_line);
    words.front() = *start.program;
    return head.starts_with("#!") && is_python_in(head.substr(2, head.find('\n') - 2), folder)
               ? std::optional(words)
               : std::nullopt;
}

/// If there is no copy, children do not try again.
void send_to_partial_copy(Start& start, const std::vector<std::string>& arguments,
                          const Environment& environment, const Placement& placement,
                          const Session& session) {
    const auto copy =
        placement.stages ? partial_copy_of(environment, placement, session) : std::nullopt;
    if (!copy) {
        start.variables.erase(staged_variable);
        return;
    }
    start.program = *copy / "bin/python";
    start.command = {*start.program};
    append_all(start.command, arguments);
}

/// The generation in `folder`, unless the parent or the job has another, as hook/choice.py decides.
Environment entered_generation(const fs::path& folder, const std::vector<std::string>& arguments,
                               const Session& session) {
    const std::string path = folder;
    const Prefix prefix(path.substr(0, path.rfind('-')));
    std::string generation = path.substr(path.rfind('-') + 1);
    const std::string parents = variable(session.variables, staged_variable);
    if (contains(arguments, "ipykernel_launcher") &&
        !session.variables.contains("LOCKSTEP_ASIDE")) {
        generation = prefix.current().value_or(generation);
    } else if (const auto inherited = prefix.generation_of(fs::path(parents).filename().string());
               inherited && prefix.folder(*inherited) == parents && prefix.owns(*inherited)) {
        generation = *inherited;
    } else {
        generation = job_generation(prefix, session.variables, generation).value_or(generation);
    }
    return open_used_generation(prefix, generation, session);
}

/// The list `value`, with each path in the folder `from` turned into the same in `to`.
std::string with_other_tree(std::string_view value, const std::string& from,
                            const std::string& to) {
    return join(transformed(split(value, ':'),
                            [&](std::string_view part) {
                                return part == from ? to : replace_all(part, from + '/', to + '/');
                            }),
                ":");
}

/// What a program that is started by its path needs changed to run from a single file's copy. As in
/// a tree, it keeps its `PYTHONPATH`, and what an activated shell or a parent has made of
/// `[variables]`.
VariableChanges changes_for_script(Environment environment, const Session& session) {
    const Variables& inherited = session.variables;
    const std::string active = variable(inherited, "LOCKSTEP_ENVIRONMENT");
    VariableChanges stamp;
    stamp_variables(environment.target.spec, environment.prefix, stamp);
    std::map<std::string, std::string> applied;
    if (!active.empty() && with_changes(inherited, stamp) == inherited) {
        applied.swap(environment.target.spec.environment.variables);
    }
    VariableChanges changes = activate(environment, session);
    changes.erase("PYTHONPATH");
    for (const auto& [name, text] : applied) {
        if (name != "PATH" && name != "LD_LIBRARY_PATH") {
            changes.erase(name);
        }
        if (changes.contains(name) || inherited.contains(name)) {
            changes[name] = with_other_tree(changes[name].value_or(variable(inherited, name)),
                                            active, environment.folder);
        }
    }
    return changes;
}

} // namespace

Environment unpacked(Environment environment, const Session& session) {
    if (!environment.is_single_file) {
        return environment;
    }
    const Placement placement = placement_for(environment, session);
    if (!placement.stages && !batch_job(session.variables).empty()) {
        throw Error(
            ErrorCode::conflict,
            "an environment in a single file must be unpacked on the job's node",
            {"`stage` is off"},
            "set `LOCKSTEP_STAGE=1`, or install it with `LOCKSTEP_LAYOUT=tree lockstep sync`");
    }
    const Prefix prefix = environment.own_prefix();
    const bool is_for_child = descends_from_staged(environment, session);
    if (!is_for_child) {
        note_program_for_scripts(prefix);
    }
    fs::path copy = take_node_copy(
        {.prefix = prefix,
         .generation = generation_name_of(environment),
         .folders = node_folders(placement.stage_folder, session.variables),
         .fill =
             [&](const fs::path& link) {
                 session.reporter.detail(
                     fmt::format("unpacking the environment at `{}`", link.string()));
                 unpack_single_file(environment.folder, environment.target, link, session);
             },
         .is_for_child = is_for_child},
        session.variables, session.reporter);
    environment.copy_of = {std::exchange(environment.folder, std::move(copy)),
                           placement.stage_folder};
    environment.is_single_file = false;
    return environment;
}

VariableChanges copy_variables(const fs::path& origin, const std::optional<fs::path>& folder,
                               const Variables& variables) {
    return {{staged_variable, origin},
            {"LOCKSTEP_STAGED_BY", program_path()},
            {staged_place_variable, batch_job(variables) + ':' + folder.value_or("").string()}};
}

Start staged(Start start, const Environment& environment, const Session& session) {
    if (const auto& origin = environment.copy_of) {
        // `PATH` leads to the scripts, which would only come back here.
        if (start.program && start.program->parent_path() == origin->generation / "bin") {
            start.program = environment.folder / "bin" / start.program->filename();
            start.command.front() = *start.program;
        }
        return start;
    }
    const fs::path& folder = environment.folder;
    if (batch_job(session.variables).empty() || !is_shared_file_system(folder)) {
        return start;
    }
    const Placement placement = placement_for(environment, session);
    if (!placement.stages || !path_exists(folder / start_file_name)) {
        session.reporter.detail(
            placement.stages
                ? "nothing is put on this node until `lockstep sync` has written a start file"
                : "nothing is put on this node, since `stage` is off");
        start.variables.erase(staged_variable);
        return start;
    }
    start.variables = with_changes(
        start.variables, copy_variables(folder, placement.stage_folder, session.variables));
    if (const auto arguments = python_arguments(start, folder)) {
        send_to_partial_copy(start, *arguments, environment, placement, session);
    } else {
        sweep_node(node_folders(placement.stage_folder, session.variables), session.variables,
                   session.reporter);
    }
    return start;
}

void enter_node_copy(const fs::path& program, const std::vector<std::string>& arguments,
                     const Session& session) {
    const Environment environment = unpacked(
        entered_generation(program.parent_path().parent_path(), arguments, session), session);
    const fs::path own = environment.folder / "bin" / program.filename();
    Start start{{own}, own, session.variables};
    append_all(start.command, arguments);
    if (!environment.copy_of) {
        send_to_partial_copy(start, arguments, environment, placement_for(environment, session),
                             session);
    } else {
        if (variable(session.variables, "LOCKSTEP_ENVIRONMENT") != environment.folder.native()) {
            start.variables =
                with_changes(start.variables, changes_for_script(environment, session));
        }
        start = staged(std::move(start), environment, session);
    }
    check_interrupt();
    replace_process(start.command, start.variables, start.program);
}

} // namespace lockstep
