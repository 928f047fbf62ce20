#include "install/plan/shebang.hpp"

#include "base/text.hpp"
#include "install/store/member_path.hpp"

#include <algorithm>

namespace lockstep {
namespace {

/// What Linux before 5.1 reads of a `#!` line. The tree must not depend on the host's kernel.
constexpr std::size_t max_line_size = 127;

/// PEP 263's declaration as a comment, or nothing.
std::string encoding_comment(std::string_view line) {
    const std::size_t at = std::min(line.find("coding:"), line.find("coding="));
    if (!trim(line).starts_with('#') || at == std::string_view::npos) {
        return {};
    }
    const std::string_view rest = trim(line.substr(at + 7));
    return " # coding: " + std::string(leading_word(rest, "-_."));
}

} // namespace

std::string script_header(const std::string& interpreter, std::string_view arguments,
                          std::string_view second_line) {
    arguments = trim(arguments);
    const std::string plain = arguments.empty() ? "" : ' ' + std::string(arguments);
    if (2 + interpreter.size() + plain.size() <= max_line_size &&
        std::none_of(interpreter.begin(), interpreter.end(), is_space)) {
        return "#!" + interpreter + plain + '\n';
    }
    const std::string name(name_of(interpreter));
    const std::string start = "exec " + shell_quote(interpreter);
    const std::string options = arguments.empty() ? "" : ' ' + shell_quote(arguments);
    const std::string script = R"( "$0" "$@")";
    if (name.starts_with("python") || name.starts_with("pypy")) {
        // After a form feed, `#` starts a comment for Python but not for the shell, which fails
        // quietly to run that word and goes on. The usual trampoline is a string to Python, which
        // displaces a docstring and then breaks `from __future__` imports.
        return "#!/bin/sh\n\f#/ 2>/dev/null; " + start + options + script +
               encoding_comment(second_line) + '\n';
    }
    if (name.starts_with("perl") || name.starts_with("ruby")) {
        return "#!/bin/sh\n" + start + " -x" + script + "\n#!" + name + plain + '\n';
    }
    if (name == "sh" || name == "bash" || name == "dash" || name == "zsh" || name == "ksh") {
        return "#!/bin/sh\n[ \"${_lockstep_shell-}\" = $$ ] || { export _lockstep_shell=$$; " +
               start + options + script + "; }; unset _lockstep_shell\n";
    }
    return (arguments.empty() ? "#!/usr/bin/env " : "#!/usr/bin/env -S ") + name + plain + '\n';
}

} // namespace lockstep
