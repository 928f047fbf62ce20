#include "install/tree/activation.hpp"

#include "base/error.hpp"
#include "base/io/listing.hpp"
#include "base/json.hpp"
#include "base/lists.hpp"
#include "base/os/workers.hpp"
#include "base/text.hpp"
#include "install/plan/layout.hpp"
#include "install/tree/library_path.hpp"
#include "install/tree/poplar.hpp"
#include "install/tree/site_libraries.hpp"
#include "lockfiles/lock/strict.hpp"
#include "lockfiles/spec/variable_template.hpp"
#include "platforms/numerics.hpp"
#include "platforms/probe/host.hpp"
#include "platforms/probe/modules.hpp"

#include <array>
#include <fmt/format.h>

namespace lockstep {
namespace {

constexpr const char* active_variable = "LOCKSTEP_ENVIRONMENT";
/// Tells hook/strict.py which numerics to keep, in place of the target's.
constexpr const char* mode_variable = "LOCKSTEP_NUMERICS";

/// Each would make Python load code from outside the environment.
constexpr std::array shielded{"PYTHONPATH", "PYTHONHOME", "PYTHONPLATLIBDIR", "PYTHONEXECUTABLE"};

/// These belong to a shell: they would change how it runs the scripts, and it changes them itself.
bool is_shell_state(std::string_view name) {
    constexpr std::array<std::string_view, 8> names{"_",   "SHLVL",    "PWD",       "OLDPWD",
                                                    "ENV", "BASH_ENV", "SHELLOPTS", "BASHOPTS"};
    return !is_variable_name(name) || contains(names, name);
}

std::vector<fs::path> files_ending(const fs::path& folder, std::string_view ending) {
    std::vector<fs::path> files;
    for (const std::string& name : names_in(folder)) {
        if (name.ends_with(ending)) {
            files.push_back(folder / name);
        }
    }
    return files;
}

void add_packages_variables(const fs::path& folder, VariableChanges& changes) {
    for (const fs::path& file : files_ending(folder / "etc/conda/env_vars.d", ".json")) {
        try {
            add_declared_variables(read_file(file), changes);
        } catch (const Error& error) {
            throw error.within(fmt::format("cannot read the variables in `{}`", file.string()));
        }
    }
}

/// Gives the variables that a shell has after it has sourced the scripts. What they print goes to
/// stderr, and their status counts only if they end the shell, as under conda.
Variables source_scripts(const std::vector<fs::path>& scripts, const Variables& variables,
                         Reporter& reporter) {
    const Variables system{{"PATH", "/usr/bin:/bin:" + variable(variables, "PATH")}};
    const std::string env = find_program("env", system).value_or("env").string();
    std::string code;
    for (const fs::path& script : scripts) {
        code += fmt::format(". {} >&2\n", shell_quote(script.string()));
    }
    code += fmt::format("exec {} -0\n", shell_quote(env));
    std::vector<std::string> arguments{"/bin/sh", "-c", code};
    if (const auto bash = find_program("bash", system)) {
        // Under ssh, or with a socket for its input, even `bash -c` reads ~/.bashrc.
        arguments = {bash->string(), "--norc", "-c", code};
    }
    const ProcessResult result = run_process({.arguments = arguments, .variables = variables});
    const std::string printed(trim(result.err));
    if (result.status != 0 || result.out.empty()) {
        std::vector<std::string> causes{
            fmt::format("the shell ended early, with status {}", result.status)};
        if (!printed.empty()) {
            causes.push_back(printed);
        }
        throw Error(ErrorCode::process, "an activation script failed", causes,
                    "`-v` lists the scripts")
            .quoting(printed);
    }
    if (!printed.empty()) {
        reporter.note(printed);
    }
    Variables after;
    for (const std::string_view entry : split(result.out, '\0')) {
        if (const std::size_t equals = entry.find('='); equals != std::string_view::npos) {
            after.emplace(entry.substr(0, equals), entry.substr(equals + 1));
        }
    }
    return after;
}

void add_script_effects(const std::vector<fs::path>& scripts, const Variables& inherited,
                        VariableChanges& changes, Reporter& reporter) {
    for (const fs::path& script : scripts) {
        reporter.detail(fmt::format("sourcing `{}`", script.string()));
    }
    Variables before = with_changes(inherited, changes);
    std::erase_if(before, [](const auto& entry) { return is_shell_state(entry.first); });
    const Variables after = source_scripts(scripts, before, reporter);
    for (const auto& [name, value] : before) {
        if (!after.contains(name)) {
            changes[name] = std::nullopt;
        }
    }
    for (const auto& [name, value] : after) {
        if (!is_shell_state(name) && (!before.contains(name) || before.at(name) != value)) {
            changes[name] = value;
        }
    }
}

/// As `_preloading` in hook/strict.py.
void preload_libm(const fs::path& folder, Variables& variables) {
    const auto append = [&variables](const char* name, const std::string& entry) {
        std::string& list = variables[name];
        list += (list.empty() ? "" : ":") + entry;
    };
    const fs::path libm = folder / libm_path;
    // LD_PRELOAD is split at spaces too.
    const bool has_space = libm.string().find(' ') != std::string::npos;
    append("LD_PRELOAD", has_space ? libm.filename() : libm);
    if (has_space) {
        append("LD_LIBRARY_PATH", libm.parent_path());
    }
}

/// All but what the site gives.
VariableChanges own_changes(const ActivationRequest& request, const Variables& inherited,
                            Reporter& reporter) {
    const TargetSpec& spec = request.target.spec;
    if (is_strict(spec)) {
        check_strict_numerics(HostProbe(inherited).basic_facts());
        tell_of_few_cores(spec.environment.threads, reporter);
    }
    VariableChanges changes = basic_changes(request, inherited);
    if (inherited.contains(mode_variable)) {
        changes[mode_variable] = std::nullopt;
    }
    if (const fs::path scripts = request.folder / pip_scripts_folder; request.target.python) {
        const std::string path = changes["PATH"].value_or("");
        const std::size_t end = path.find(':');
        changes["PATH"] = path.substr(0, end) + ':' + scripts.string() + path.substr(end);
    }
    const std::string libraries = variable(inherited, "LD_LIBRARY_PATH");
    if (auto path = unshadowed_library_path(request.folder, libraries); path != libraries) {
        reporter.detail(
            fmt::format("so that the locked libraries load, `LD_LIBRARY_PATH` is `{}`", path));
        changes["LD_LIBRARY_PATH"] = std::move(path);
    }
    add_packages_variables(request.folder, changes);
    std::vector<fs::path> scripts =
        poplar_scripts(request.target, request.project_dir, inherited, reporter);
    if (!scripts.empty()) {
        // The SDK refuses to be enabled twice, yet its part of PYTHONPATH has just been dropped.
        changes["POPLAR_SDK_ENABLED"] = std::nullopt;
    }
    append_all(scripts, files_ending(request.folder / "etc/conda/activate.d", ".sh"));
    if (!scripts.empty()) {
        add_script_effects(scripts, inherited, changes, reporter);
    }
    for (const VariableTemplate& entry : variable_templates(spec)) {
        changes[entry.name] = evaluate(entry, with_changes(inherited, changes), request.folder);
    }
    if (is_strict(spec)) {
        for (const StrictVariable& pin : strict_pins(request.target)) {
            changes[pin.variable] = pin.value;
        }
    }
    return changes;
}

} // namespace

VariableChanges basic_changes(const ActivationRequest& request, const Variables& inherited) {
    const std::string folder = request.folder.string();
    if (folder.find(':') != std::string::npos) {
        throw Error(ErrorCode::unsupported, fmt::format("`{}` cannot be put on `PATH`", folder),
                    {"`PATH` uses `:` to separate folders"},
                    "rename the folder, or install elsewhere with `--prefix`");
    }
    const std::string rest = variable(without_active_environment(inherited), "PATH");
    VariableChanges changes{
        {"PATH", fmt::format("{}/bin:{}", folder, rest.empty() ? "/usr/bin:/bin" : rest)},
        {active_variable, folder},
        {"PYTHONNOUSERSITE", "1"},
    };
    for (const char* name : shielded) {
        changes[name] = std::nullopt;
    }
    const bool is_venv = request.target.spec.interpreter == Interpreter::system;
    changes[is_venv ? "VIRTUAL_ENV" : "CONDA_PREFIX"] = folder;
    changes[is_venv ? "CONDA_PREFIX" : "VIRTUAL_ENV"] = std::nullopt;
    return changes;
}

void add_declared_variables(std::string_view json, VariableChanges& changes) {
    const Json declared = Json::parse(json);
    for (const auto& [name, value] : declared.as_object()) {
        if (!is_variable_name(name)) {
            throw Error(ErrorCode::invalid_source,
                        fmt::format("`{}` cannot name a variable", name));
        }
        changes[name] = value.is_string() ? value.as_string() : value.dump(Json::Layout::compact);
    }
}

VariableChanges activation_changes(const ActivationRequest& request, const Variables& inherited,
                                   Reporter& reporter) {
    const SiteSoftware& site = request.target.spec.site;
    // Modules come first, so that the environment's programs and libraries win over theirs.
    VariableChanges of_modules = module_changes(site.modules, inherited);
    VariableChanges changes = own_changes(request, with_changes(inherited, of_modules), reporter);
    changes.merge(of_modules);
    if (!site.provided.empty()) {
        const Variables variables = with_changes(inherited, changes);
        const std::string libraries = variable(variables, "LD_LIBRARY_PATH");
        if (std::string path = library_path_with(find_site_files(request.target, variables),
                                                 request.folder, libraries);
            path != libraries) {
            changes["LD_LIBRARY_PATH"] = std::move(path);
        }
    }
    return changes;
}

void tell_of_few_cores(unsigned threads, Reporter& reporter) {
    if (threads > 1 && usable_cores() < threads) {
        reporter.note(fmt::format("`threads = {}`, but only {} can be used here; the results are "
                                  "the same, and may take much longer",
                                  threads, count_of(usable_cores(), "core")));
    }
}

Variables variables_in_mode(const ActivationRequest& request, Numerics mode, Variables inherited,
                            Reporter& reporter) {
    LockedTarget native = request.target;
    native.spec.environment.numerics = Numerics::native;
    const std::vector<StrictVariable> pins = strict_pins(native);
    if (is_strict(request.target.spec) && inherited.contains(active_variable)) {
        // An activated shell has the pins already.
        for (const StrictVariable& pin : pins) {
            if (variable(inherited, pin.variable) == pin.value) {
                inherited.erase(pin.variable);
            }
        }
    }
    VariableChanges changes =
        activation_changes({native, request.folder, request.project_dir}, inherited, reporter);
    changes[mode_variable] = mode == Numerics::strict ? "strict" : "native";
    if (mode == Numerics::native) {
        return with_changes(std::move(inherited), changes);
    }
    for (const StrictVariable& pin : pins) {
        changes[pin.variable] = pin.value;
    }
    Variables variables = with_changes(std::move(inherited), changes);
    if (native.libm) {
        preload_libm(request.folder, variables);
    }
    return variables;
}

Variables without_active_environment(Variables variables) {
    const std::string active = variable(variables, active_variable);
    if (!active.empty() && variables.contains("PATH")) {
        std::vector<std::string_view> folders = split(variables["PATH"], ':');
        std::erase(folders, active + "/bin");
        if (const std::string* origin = find_in(variables, staged_variable)) {
            std::erase(folders, *origin + "/bin");
        }
        std::erase(folders, active + '/' + pip_scripts_folder);
        variables["PATH"] = join({folders.begin(), folders.end()}, ":");
    }
    return variables;
}

} // namespace lockstep
