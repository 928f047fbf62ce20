#include "install/environment/shell_code.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

#include <fmt/format.h>

namespace lockstep {
namespace {

std::string fish_quote(std::string_view text) {
    return "'" + replace_all(replace_all(text, "\\", "\\\\"), "'", "\\'") + "'";
}

std::string csh_quote(const std::string& name, std::string_view text) {
    if (text.find('\n') != std::string_view::npos) {
        throw Error(ErrorCode::unsupported, fmt::format("cannot set `{}` in csh", name),
                    {"its value has several lines, which `eval` would join"},
                    "use `lockstep run` instead");
    }
    // History substitution happens even between single quotes.
    return "'" + replace_all(replace_all(text, "'", "'\\''"), "!", "'\\!'") + "'";
}

std::string statement(const std::string& name, const std::optional<std::string>& value,
                      ShellFamily family) {
    if (family == ShellFamily::fish) {
        // fish splits a variable whose name ends in PATH at its colons by itself.
        return value ? fmt::format("set -gx {} {}", name, fish_quote(*value)) : "set -e " + name;
    }
    if (family == ShellFamily::csh) {
        return value ? fmt::format("setenv {} {}", name, csh_quote(name, *value))
                     : "unsetenv " + name;
    }
    return value ? fmt::format("export {}={}", name, shell_quote(*value)) : "unset " + name;
}

// Each saves the `deactivate` that it hides, unless that is an earlier activation's.

/// A shell without `typeset` cannot print a function, so a venv's is read again from its script.
constexpr std::string_view posix_deactivate = R"sh(_lockstep_outer=${_lockstep_outer-};
if command -v typeset >/dev/null 2>&1; then
case "$(typeset -f deactivate || true)" in *shell-hook*) ;;
*) _lockstep_outer=$(typeset -f deactivate || true) ;; esac;
elif [ -n "${_OLD_VIRTUAL_PATH-}" ]; then
_lockstep_outer='_lockstep_outer=$PATH; . "$VIRTUAL_ENV/bin/activate"; PATH=$_lockstep_outer'; fi;
deactivate() { eval "$(@PROGRAM@ shell-hook --deactivate || echo false)" || return;
unset -f deactivate; eval "${_lockstep_outer-}"; unset _lockstep_outer; };
)sh";

constexpr std::string_view fish_deactivate =
    R"sh(if functions -q deactivate; and not functions deactivate | string match -q '*shell-hook*';
functions -e _lockstep_outer; functions -c deactivate _lockstep_outer; end;
function deactivate; @PROGRAM@ shell-hook --deactivate --shell fish | source;
test "$pipestatus" = '0 0'; or return; functions -e deactivate; if functions -q _lockstep_outer;
functions -c _lockstep_outer deactivate; functions -e _lockstep_outer; end; end;
)sh";

constexpr std::string_view csh_deactivate = R"sh(set _lockstep_program = @PROGRAM@;
alias _lockstep_undo '$_lockstep_program:q shell-hook --deactivate --shell csh';
if ( "`alias deactivate`" !~ *_lockstep_undo* ) set _lockstep_outer = ( "`alias deactivate`" );
alias deactivate 'eval "`_lockstep_undo`"; unalias deactivate _lockstep_undo;
if ( $#_lockstep_outer ) alias deactivate $_lockstep_outer:q';
)sh";

} // namespace

ShellFamily shell_family(std::string_view name) {
    if (name == "fish") {
        return ShellFamily::fish;
    }
    return name == "csh" || name == "tcsh" ? ShellFamily::csh : ShellFamily::posix;
}

std::string shell_code(const VariableChanges& changes, ShellFamily family) {
    // Semicolons keep the statements apart where `eval` is given them as one line.
    std::string code;
    for (const auto& [name, value] : changes) {
        code += statement(name, value, family) + ";\n";
    }
    // Erasing an unset variable fails in fish, and the last status is that of the whole.
    return family == ShellFamily::fish ? code + "true;\n" : code;
}

std::string deactivate_definition(const fs::path& program, ShellFamily family) {
    const std::string& path = program.native();
    if (family == ShellFamily::fish) {
        return replace_all(fish_deactivate, "@PROGRAM@", fish_quote(path));
    }
    if (family == ShellFamily::csh) {
        // csh ends a quotation at the end of a line.
        const std::string line = replace_all(trim(csh_deactivate), "\n", " ");
        return replace_all(line, "@PROGRAM@", csh_quote("deactivate", path)) + '\n';
    }
    return replace_all(posix_deactivate, "@PROGRAM@", shell_quote(path));
}

} // namespace lockstep
