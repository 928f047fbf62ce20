#include "platforms/probe/modules.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/os/process.hpp"
#include "base/text.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <map>
#include <mutex>

namespace lockstep {
namespace {

/// Set for the shell, whose profile may itself run lockstep.
constexpr const char* loading_variable = "LOCKSTEP_LOADING_MODULES";
constexpr std::string_view record_mark = "@lockstep ";

/// Takes `env`, the user's MODULEPATH, `afresh` or `login` or nothing, and the modules. Writes
/// records that end in NUL: a mark, then the variables or what `module` printed.
constexpr const char* loading_script = R"sh(
set +eu
_lockstep_env=$1 _lockstep_path=$2 _lockstep_way=$3
shift 3
exec 3>&1 1>&2
_lockstep_mark() { printf '\0@lockstep %s\0' "$1" >&3; }
_lockstep_has() { declare -F module >/dev/null; }
for _lockstep_each in "$LMOD_CMD" "$MODULES_CMD" "$MODULESHOME/init/bash" "$(type -P modulecmd)"; do
    if _lockstep_has; then
        break
    elif [[ $_lockstep_each == */init/bash ]]; then
        [[ -z $MODULESHOME || ! -r $_lockstep_each ]] || . "$_lockstep_each"
    elif [[ -f $_lockstep_each && -x $_lockstep_each ]]; then
        _lockstep_command=$_lockstep_each
        module() {
            local code status
            code=$("$_lockstep_command" bash "$@")
            status=$?
            eval "$code" && return "$status"
        }
    fi
done
_lockstep_has || [[ $_lockstep_way != login || ! -r ~/.bashrc ]] || . ~/.bashrc
set +eu
_lockstep_has || exit
[[ -z $_lockstep_path || :$MODULEPATH: == *":$_lockstep_path:"* ]] ||
    export MODULEPATH=$_lockstep_path${MODULEPATH:+:$MODULEPATH}
for ((_lockstep_each = $#; _lockstep_each > 0; _lockstep_each--)); do
    [[ -z $_lockstep_way || :$LOADEDMODULES: != *:"${!_lockstep_each}"[:/.]* ]] ||
        module unload "${!_lockstep_each}" >/dev/null 2>&1
done
_lockstep_mark before
"$_lockstep_env" -0 >&3
for _lockstep_each; do
    _lockstep_mark loading
    module load "$_lockstep_each" >&3 2>&3 || exit
done
_lockstep_mark after
"$_lockstep_env" -0 >&3
_lockstep_mark end
)sh";

/// What one shell reported.
struct ModuleSession {
    bool has_command = false;
    bool is_complete = false;
    Variables before;
    Variables after;
    std::vector<std::string> printed; ///< for each module that was tried
};

std::vector<std::string> colon_entries(std::string_view list) {
    const auto entries = list.empty() ? std::vector<std::string_view>() : split(list, ':');
    return {entries.begin(), entries.end()};
}

bool names_module(std::string_view wanted, std::string_view loaded) {
    return loaded == wanted || (loaded.starts_with(wanted) && loaded[wanted.size()] == '/');
}

bool is_module_loaded(const std::string& module, const Variables& variables) {
    return std::ranges::any_of(loaded_modules(variables),
                               [&](const auto& each) { return names_module(module, each); });
}

ModuleSession read_module_session(std::string_view output) {
    ModuleSession session;
    std::string_view part;
    for (const std::string_view record : split(output, '\0')) {
        if (record.starts_with(record_mark)) {
            part = record.substr(record_mark.size());
            session.has_command = true;
            session.is_complete = part == "end";
            session.printed.resize(session.printed.size() + (part == "loading" ? 1 : 0));
        } else if (part == "loading") {
            session.printed.back() += record;
        } else if (std::string_view value = record; !part.empty()) {
            const std::string_view name = take_field(value, '=');
            if (is_variable_name(name) && name != "_") {
                (part == "before" ? session.before : session.after).emplace(name, value);
            }
        }
    }
    return session;
}

/// A login shell is slow and runs the user's profile, so it is asked only if nothing else leads to
/// the command.
ModuleSession run_module_session(const std::vector<std::string>& modules, Variables variables,
                                 bool afresh) {
    const Variables system{{"PATH", "/usr/bin:/bin:" + variable(variables, "PATH")}};
    const std::string bash = find_program("bash", system).value_or("bash").string();
    const std::string env = find_program("env", system).value_or("env").string();
    const bool is_nested = !variables.emplace(loading_variable, "1").second;
    const auto run = [&](const char* option, const char* way) {
        std::vector<std::string> arguments{
            bash, option, "-c", loading_script, "bash", env, variable(variables, "MODULEPATH"),
            way};
        append_all(arguments, modules);
        return read_module_session(
            run_process({.arguments = arguments, .variables = variables}).out);
    };
    const ModuleSession session = run("--norc", afresh ? "afresh" : "");
    return session.has_command || is_nested ? session : run("--login", "login");
}

Error module_failure(const std::string& module, std::string_view printed) {
    std::vector<std::string> lines;
    for (const std::string_view line : split(printed, '\n')) {
        if (!trim(line).empty()) {
            lines.push_back("\n| " + printable(trim(line)));
        }
    }
    return Error(ErrorCode::not_found, fmt::format("cannot load the module `{}`", module),
                 {"`module load` failed" + (lines.empty() ? "" : ":" + join(lines, ""))},
                 fmt::format("`module avail {}` shows what this machine has; write that in the "
                             "target's `modules`, after the modules that it needs",
                             split(module, '/')[0]))
        .quoting(printed);
}

/// One command may need the modules for its sync and for its program, and Lmod is slow.
ModuleSession checked_module_session(const std::vector<std::string>& modules,
                                     const Variables& variables, bool afresh) {
    static std::mutex mutex;
    static std::map<std::tuple<std::vector<std::string>, Variables, bool>, ModuleSession> known;
    const std::scoped_lock lock(mutex);
    const std::tuple key(modules, variables, afresh);
    if (!known.contains(key)) {
        known.emplace(key, run_module_session(modules, variables, afresh));
    }
    const ModuleSession& session = known.at(key);
    if (!session.has_command || session.printed.empty()) {
        throw Error(ErrorCode::not_found, fmt::format("cannot load the module `{}`", modules[0]),
                    {"this machine has no `module` command, not even in a login shell"},
                    "use this target on its cluster, or choose another with `--target`");
    }
    if (!session.is_complete) {
        throw module_failure(modules.at(session.printed.size() - 1), session.printed.back());
    }
    // Environment Modules 3 reports a failure only in words.
    for (std::size_t i = 0; i < modules.size(); ++i) {
        if (session.printed.at(i).find("ERROR") != std::string::npos &&
            !is_module_loaded(modules[i], session.after)) {
            throw module_failure(modules[i], session.printed[i]);
        }
    }
    return session;
}

/// Does to the list `own` what turned `before` into `after`. A new entry goes in front, unless it
/// came after one that was there.
std::string list_with_same_edits(std::string_view own, std::string_view before,
                                 std::string_view after) {
    const std::vector<std::string> old_entries = colon_entries(before);
    const std::vector<std::string> new_entries = colon_entries(after);
    std::vector<std::string> front;
    std::vector<std::string> back;
    bool is_past_old = false;
    for (const std::string& entry : new_entries) {
        if (contains(old_entries, entry)) {
            is_past_old = true;
        } else {
            (is_past_old ? back : front).push_back(entry);
        }
    }
    std::vector<std::string> kept = colon_entries(own);
    std::erase_if(kept, [&](const std::string& entry) {
        return contains(old_entries, entry) != contains(new_entries, entry);
    });
    append_all(front, kept);
    append_all(front, back);
    return join(front, ":");
}

/// Only what the modules did counts, and nothing that a login shell's profile has set.
VariableChanges changes_of_session(const ModuleSession& session, const Variables& onto) {
    VariableChanges changes;
    Variables touched = session.after;
    touched.insert(session.before.begin(), session.before.end());
    for (const auto& [name, unused] : touched) {
        const std::string* before = find_in(session.before, name);
        const std::string* after = find_in(session.after, name);
        if (before != nullptr && after != nullptr && *before == *after) {
            continue;
        }
        const std::string own = variable(onto, name);
        const bool is_list =
            !name.starts_with("__") && (name.ends_with("PATH") || name == "LOADEDMODULES" ||
                                        name == "_LMFILES_" || name == "LD_PRELOAD");
        if (is_list && own != variable(session.before, name)) {
            changes[name] = list_with_same_edits(own, variable(session.before, name),
                                                 variable(session.after, name));
        } else {
            changes[name] = after != nullptr ? std::optional(*after) : std::nullopt;
        }
    }
    return changes;
}

} // namespace

std::vector<std::string> loaded_modules(const Variables& variables) {
    std::vector<std::string> names = colon_entries(variable(variables, "LOADEDMODULES"));
    std::erase(names, "");
    return names;
}

std::string full_module_name(const std::string& module, const Variables& variables) {
    const std::vector<std::string> loaded = loaded_modules(variables);
    const std::string* found = first_where(loaded, [&](const std::string& each) {
        return names_module(module, each) || each.starts_with(module + '.');
    });
    return found != nullptr ? *found : module;
}

std::string module_file(const std::string& module, const Variables& variables) {
    const std::string ending = '/' + full_module_name(module, variables);
    const std::vector<std::string> files = colon_entries(variable(variables, "_LMFILES_"));
    const std::string* found = first_where(files, [&](const std::string& file) {
        return file.ends_with(ending) || file.ends_with(ending + ".lua");
    });
    return found != nullptr ? *found : "";
}

VariableChanges module_changes(const std::vector<std::string>& modules,
                               const Variables& variables) {
    if (std::ranges::all_of(modules,
                            [&](const auto& each) { return is_module_loaded(each, variables); })) {
        return {};
    }
    return changes_of_session(checked_module_session(modules, variables, false), variables);
}

VariableChanges unloading_changes(const std::vector<std::string>& modules,
                                  const Variables& variables) {
    if (modules.empty()) {
        return {};
    }
    ModuleSession session = run_module_session(modules, variables, true);
    std::swap(session.before, session.after);
    return session.is_complete ? changes_of_session(session, variables) : VariableChanges();
}

bool is_module_bookkeeping(std::string_view name) {
    return starts_with_any(name,
                           {"LOADEDMODULES", "_LMFILES_", "_ModuleTable", "__LMOD_", "__MODULES_"});
}

std::optional<Variables> try_with_modules(const std::vector<std::string>& modules,
                                          const Variables& variables) try {
    return with_changes(variables, module_changes(modules, variables));
} catch (const Error&) {
    return std::nullopt;
}

Variables with_module_effects(const std::vector<std::string>& modules, const Variables& user,
                              Variables other) {
    if (modules.empty()) {
        return other;
    }
    const VariableChanges changes =
        changes_of_session(checked_module_session(modules, user, true), other);
    return with_changes(std::move(other), changes);
}

} // namespace lockstep
