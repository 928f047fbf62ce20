#include "deploy/image/startup.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "install/environment/shell_code.hpp"
#include "install/store/member_path.hpp"
#include "lockfiles/lock/strict.hpp"
#include "lockfiles/spec/variable_template.hpp"
#include "platforms/numerics.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::deploy {
namespace {

/// What Docker gives an image that sets none.
constexpr const char* usual_container_path =
    "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// Apptainer's hook starts the launcher, and `apptainer run` then starts it again.
constexpr std::string_view launcher_start = R"(#!/bin/sh
# Runs a program in this environment, as `lockstep run` would.
[ "${{LOCKSTEP_ACTIVATED-}}" != {prefix} ] || exec "$@"
{shell}export LOCKSTEP_ACTIVATED={prefix}
case ${{PATH-}} in
{prefix}/bin:*) ;;
*) export PATH={prefix}/bin:"${{PATH:-/usr/bin:/bin}}" ;;
esac
)";

constexpr std::string_view switch_to_bash =
    R"([ "${BASH_VERSION-}" ] || ! command -v bash >/dev/null || exec bash "$0" "$@"
set +o posix 2>/dev/null
)";

/// `restore_env` and the injected file, which holds `--env` and can be read only once, are parts of
/// the script with which Apptainer starts every container.
constexpr std::string_view given_variables_code = R"sh(if type restore_env >/dev/null 2>&1; then
    { . /.inject-apptainer-env.sh || . /.inject-singularity-env.sh; } 2>/dev/null
fi
)sh";

constexpr std::string_view host_variable_code =
    R"sh(lockstep_value=$(restore_env 2>/dev/null; printf %s "${{{0}+=}}${{{0}-}}")
[ -z "$lockstep_value" ] || export "{0}$lockstep_value"
)sh";

/// Null for a symlink that leads nowhere in the plan.
const PlannedFile* behind_symlinks(const FilePlan& plan, const PlannedFile* file) {
    for (int hops = 0; file != nullptr && file->kind == PlannedFile::Kind::symlink; ++hops) {
        const fs::path target = fs::path(folder_of(file->path)) / file->text;
        file = hops < 40 ? plan.find(target.lexically_normal().string()) : nullptr;
    }
    return file;
}

/// Shell code that appends `parts` to `lockstep_value`, as `evaluate` would.
std::string appending_code(const std::vector<VariablePart>& parts, const std::string& owner,
                           const std::string& prefix) {
    const auto append = [](const std::string& words) {
        return fmt::format("lockstep_value=${{lockstep_value}}{}\n", words);
    };
    std::string code;
    for (const VariablePart& part : parts) {
        if (const auto fixed = fixed_value({owner, {part}}, prefix)) {
            code += append(shell_quote(*fixed));
            continue;
        }
        code += fmt::format("if [ -n \"${{{}-}}\" ]; then\n", part.name);
        code += append(fmt::format("{}${{{}}}{}", shell_quote(part.before), part.name,
                                   shell_quote(part.after)));
        if (part.fallback) {
            code += "else\n" + append(shell_quote(*part.fallback));
        } else if (!part.otherwise.empty()) {
            code += "else\n" + appending_code(part.otherwise, owner, prefix);
        } else {
            const Error unset = unset_variable(owner, part.name);
            code += fmt::format(
                "elif [ -z \"${{{}+set}}\" ]; then\nprintf '%s\\n' {} >&2\nexit 125\n", part.name,
                shell_quote(fmt::format("error: {}\n  cause: {}\n  hint: pass it to the container "
                                        "with `--env {}=...`",
                                        unset.what(), unset.root_cause(), part.name)));
        }
        code += "fi\n";
    }
    return code;
}

} // namespace

ImageStartup::ImageStartup(const LockedTarget& target, const FilePlan& plan)
    : prefix_(plan.layout.prefix), early_(basic_changes({target, prefix_, {}}, {})),
      host_variables_(apptainer_host_variables(target)) {
    early_.erase("PATH");
    for (const PlannedFile& file : plan.files) {
        const std::string_view folder = folder_of(file.path);
        if (folder == "etc/conda/activate.d" && file.path.ends_with(".sh")) {
            scripts_.push_back(plan.layout.absolute(file.path));
        } else if (folder == "etc/conda/env_vars.d" && file.path.ends_with(".json")) {
            try {
                const PlannedFile* real = behind_symlinks(plan, &file);
                add_declared_variables(real != nullptr ? planned_text(plan, *real) : "", early_);
            } catch (const Error& error) {
                throw error.within(fmt::format("cannot read the variables in `{}`", file.path));
            }
        }
    }
    for (const VariableTemplate& entry : variable_templates(target.spec)) {
        if (const auto fixed = fixed_value(entry, prefix_)) {
            late_[entry.name] = fixed;
        } else {
            expansions_ +=
                fmt::format("lockstep_value=\n{}export {}=\"$lockstep_value\"\n",
                            appending_code(entry.parts, entry.name, prefix_), entry.name);
        }
    }
    if (is_strict(target.spec)) {
        for (const StrictVariable& pin : strict_pins(target)) {
            pins_[pin.variable] = pin.value;
        }
    }
}

std::string apptainer_host_variables(const LockedTarget& target) {
    const VariableChanges own = basic_changes({target, "/", {}}, {});
    std::set<std::string> names;
    for (const VariableTemplate& entry : variable_templates(target.spec)) {
        names.merge(names_needed(entry.parts));
    }
    std::string code;
    for (const std::string& name : names) {
        if (name != prefix_variable && !own.contains(name)) {
            code += fmt::format(host_variable_code, name);
        }
    }
    return code.empty() ? "" : std::string(given_variables_code) + code;
}

bool survives_apptainer(std::string_view value) {
    return value.find_first_of("\"$\\`\n\t") == std::string_view::npos && printable(value) == value;
}

VariableChanges ImageStartup::fixed_changes() const {
    VariableChanges all = pins_;
    all.insert(late_.begin(), late_.end());
    all.insert(early_.begin(), early_.end());
    return all;
}

bool ImageStartup::depends_on_start() const {
    return !scripts_.empty() || !expansions_.empty();
}

bool ImageStartup::needs_launcher() const {
    return depends_on_start() || std::ranges::any_of(fixed_changes(), [](const auto& change) {
               return !survives_apptainer(change.second.value_or(""));
           });
}

Variables ImageStartup::variables(Variables base) const {
    const std::string rest = variable(base, "PATH");
    base["PATH"] = fmt::format("{}/bin:{}", prefix_, rest.empty() ? usual_container_path : rest);
    VariableChanges changes = fixed_changes();
    for (auto& [name, value] : changes) {
        value = survives_apptainer(value.value_or("")) ? value : std::nullopt;
    }
    return with_changes(std::move(base), changes);
}

std::string ImageStartup::launcher() const {
    std::string text = fmt::format(launcher_start, fmt::arg("prefix", shell_quote(prefix_)),
                                   fmt::arg("shell", !scripts_.empty() ? switch_to_bash : ""));
    text += shell_code(early_, ShellFamily::posix);
    if (!scripts_.empty()) {
        // In a function, the scripts neither see nor change the program's arguments or input.
        text += "lockstep_scripts() {\n";
        for (const std::string& script : scripts_) {
            text += fmt::format("    . {}\n", shell_quote(script));
        }
        text += "}\nlockstep_folder=$PWD\nlockstep_scripts </dev/null >&2\n"
                "[ \"$PWD\" = \"$lockstep_folder\" ] || cd \"$lockstep_folder\"\n";
    }
    return text + shell_code(late_, ShellFamily::posix) + expansions_ +
           shell_code(pins_, ShellFamily::posix) + "exec \"$@\"\n";
}

std::string ImageStartup::apptainer_hook() const {
    std::string text = "# Activates lockstep's environment.\n" + host_variables_;
    if (depends_on_start()) {
        text += fmt::format("eval \"$(LOCKSTEP_ACTIVATED= {} /bin/sh -c '{}' || echo exit 125)\"\n",
                            shell_quote(prefix_ + '/' + image_launcher_name), print_variables_code);
    }
    text += "# Apptainer brings back the host's value of an unset variable, and unsets an empty "
            "one.\n";
    for (const auto& [name, value] : fixed_changes()) {
        if (!value) {
            text += fmt::format("[ \"${{{0}-}}\" ] || export {0}=\n", name);
        } else if (!survives_apptainer(*value) && !depends_on_start()) {
            // Apptainer's own shell keeps the backslash in the usual way to write a quote.
            text += fmt::format("export {}='{}'\n", name, replace_all(*value, "'", R"('"'"')"));
        }
    }
    return text;
}

} // namespace lockstep::deploy
