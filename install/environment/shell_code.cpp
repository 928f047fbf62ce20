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

} // namespace lockstep
