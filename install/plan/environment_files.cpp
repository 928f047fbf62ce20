#include "base/text.hpp"
#include "install/plan/layout.hpp"
#include "install/plan/parts.hpp"
#include "install/store/member_path.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

using Kind = PlannedFile::Kind;

/// PEP 668.
constexpr std::string_view externally_managed = R"([externally-managed]
Error=This environment is made by lockstep from lockstep.lock, and what is installed
 into it in another way is lost when the lock changes.
 To add a package, run `lockstep add NAME` in the project's folder.
)";

constexpr std::string_view activate_script = R"(# Use with `. bin/activate`; undo with `deactivate`.

# `lockstep shell-hook` has done all this and more, and has its own `deactivate`.
if [ -n "${_lockstep_outer+set}" ] && [ "${LOCKSTEP_ENVIRONMENT-}" = @PREFIX@ ]; then
    return 0
fi

deactivate() {
    # What has joined PATH since, as by `module load`, stays.
    if [ -n "${_OLD_VIRTUAL_PATH+set}" ]; then
        for _lockstep_entry in "${VIRTUAL_ENV-}/bin" "${VIRTUAL_ENV-}/@SCRIPTS@"; do
            case ${VIRTUAL_ENV:+":$PATH:"} in
            *":$_lockstep_entry:"*)
                PATH=":$PATH:"
                PATH="${PATH%%":$_lockstep_entry:"*}:${PATH#*":$_lockstep_entry:"}"
                PATH="${PATH#:}"
                PATH="${PATH%:}"
                ;;
            esac
        done
        unset _lockstep_entry
    fi
    if [ -n "${_OLD_VIRTUAL_PYTHONHOME+set}" ]; then
        export PYTHONHOME="$_OLD_VIRTUAL_PYTHONHOME"
    fi
    if [ -n "${_OLD_VIRTUAL_PS1+set}" ]; then
        PS1="$_OLD_VIRTUAL_PS1"
    fi
    unset _OLD_VIRTUAL_PATH _OLD_VIRTUAL_PYTHONHOME _OLD_VIRTUAL_PS1 VIRTUAL_ENV VIRTUAL_ENV_PROMPT
    hash -r 2>/dev/null || true
    if [ "${1-}" != nondestructive ]; then
        unset -f deactivate
    fi
}

deactivate nondestructive

export VIRTUAL_ENV=@PREFIX@
export VIRTUAL_ENV_PROMPT=lockstep
_OLD_VIRTUAL_PATH="$PATH"
export PATH="$VIRTUAL_ENV/bin:$VIRTUAL_ENV/@SCRIPTS@:$PATH"
if [ -n "${PYTHONHOME+set}" ]; then
    _OLD_VIRTUAL_PYTHONHOME="$PYTHONHOME"
    unset PYTHONHOME
fi
if [ -z "${VIRTUAL_ENV_DISABLE_PROMPT-}" ]; then
    _OLD_VIRTUAL_PS1="${PS1-}"
    PS1="($VIRTUAL_ENV_PROMPT) ${PS1-}"
fi
hash -r 2>/dev/null || true
)";

/// PEP 405.
std::vector<PlannedFile> venv_files(const TreeLayout& layout, const SystemPython& python,
                                    const std::string& activated) {
    const std::string configuration = fmt::format(
        "home = {}\ninclude-system-site-packages = false\nversion = {}\nexecutable = {}\n",
        python.executable.parent_path().string(), python.version, python.executable.string());
    return {{.path = "pyvenv.cfg", .text = configuration},
            {.path = "bin/activate",
             .text = replace_all(replace_all(activate_script, "@SCRIPTS@", pip_scripts_folder),
                                 "@PREFIX@", shell_quote(activated))},
            {.path = layout.python, .kind = Kind::symlink, .text = python.executable.string()},
            {.path = "bin/python3", .kind = Kind::symlink, .text = "python"},
            {.path = "bin/python" + minor_version(python.version),
             .kind = Kind::symlink,
             .text = "python"},
            {.path = "lib64", .kind = Kind::symlink, .text = "lib"},
            {.path = layout.site_packages, .kind = Kind::folder}};
}

bool ships(const FilePlan& plan, const std::string& path) {
    return std::ranges::any_of(
        plan.packages, [&path](const auto& package) { return package.contents->find(path); });
}

} // namespace

std::vector<PlannedFile> environment_files(const FilePlan& plan, const TreeRequest& request) {
    std::vector<PlannedFile> files;
    if (request.options.system_python) {
        files = venv_files(plan.layout, *request.options.system_python,
                           request.link.empty() ? plan.layout.prefix : request.link.string());
    }
    if (!plan.layout.python.empty()) {
        const std::string marker = member_path(
            "./" + std::string(folder_of(plan.layout.site_packages)) + "/EXTERNALLY-MANAGED");
        if (!ships(plan, marker)) {
            files.push_back({.path = marker, .text = std::string(externally_managed)});
        }
    }
    if (std::ranges::any_of(plan.packages, [](const StoredPackage& package) {
            return package.locked->is_conda();
        })) {
        files.push_back(conda_history(plan, request.target.spec));
    }
    return files;
}

} // namespace lockstep
