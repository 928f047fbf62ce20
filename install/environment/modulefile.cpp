#include "install/environment/modulefile.hpp"

#include "base/lists.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "install/environment/startup_hook.hpp"
#include "install/tree/site_libraries.hpp"
#include "lockfiles/spec/variable_template.hpp"
#include "platforms/numerics.hpp"
#include "platforms/probe/modules.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <span>

namespace lockstep {
namespace {

/// Gives bytes back unchanged. Lmod's built-in Tcl writes UTF-8, and any other the locale's
/// encoding.
constexpr std::string_view tcl_decoding =
    "encoding convertfrom [expr {[string match *tcl2lua* [info nameofexecutable]] ? {utf-8} : "
    "[encoding system]}]";

/// For the inside of Tcl's double quotes, which may themselves stand in braces.
std::string tcl_text(std::string_view text) {
    std::string escaped;
    bool is_ascii = true;
    for (const char c : text) {
        const auto byte = static_cast<unsigned char>(c);
        is_ascii = is_ascii && byte < 0x80;
        if (is_control(c) || byte >= 0x80) {
            escaped += fmt::format("\\{:03o}", byte);
            continue;
        }
        escaped += std::string_view("\\\"$[]{}").find(c) != std::string_view::npos ? "\\" : "";
        escaped += c;
    }
    return is_ascii ? escaped : fmt::format(R"([{} "{}"])", tcl_decoding, escaped);
}

/// The same for what `evaluate` makes of the parts.
std::string tcl_parts(std::span<const VariablePart> parts, const std::string& prefix) {
    std::string text;
    for (const auto& [name, before, after, fallback, otherwise] : parts) {
        const std::string value =
            tcl_text(before) +
            (name == prefix_variable ? tcl_text(prefix) : fmt::format("$::env({})", name)) +
            tcl_text(after);
        if (name.empty()) {
            text += tcl_text(fallback.value_or(""));
        } else if (name == prefix_variable || (!fallback && otherwise.empty())) {
            text += value;
        } else {
            text += fmt::format(
                R"([if {{[info exists ::env({0})] && $::env({0}) ne ""}} {{format %s "{1}"}} )"
                R"(else {{format %s "{2}"}}])",
                name, value, fallback ? tcl_text(*fallback) : tcl_parts(otherwise, prefix));
        }
    }
    return text;
}

std::string module_line(std::string_view command, std::string_view name, std::string_view text) {
    return fmt::format("{} {} \"{}\"\n", command, name, text);
}

/// A list that is extended must be so in the module system's own words, for unloading to undo it.
std::string template_lines(const VariableTemplate& entry, const std::string& prefix) {
    const auto own = std::ranges::find(entry.parts, entry.name, &VariablePart::name);
    if (own == entry.parts.end() || (own->before != ":" && own->after != ":")) {
        return module_line("setenv", entry.name, tcl_parts(entry.parts, prefix));
    }
    // The list's own part has taken the separator of one side.
    std::vector<VariablePart> first(entry.parts.begin(), own);
    std::vector<VariablePart> last(own + 1, entry.parts.end());
    if (auto* text = first.empty() ? nullptr : &first.back().fallback;
        text != nullptr && text->value_or("").ends_with(':')) {
        (*text)->pop_back();
    }
    if (auto* text = last.empty() ? nullptr : &last.front().fallback;
        text != nullptr && text->value_or("").starts_with(':')) {
        (*text)->erase(0, 1);
    }
    const std::string front = tcl_parts(first, prefix);
    const std::string back = tcl_parts(last, prefix);
    return (front.empty() ? "" : module_line("prepend-path", entry.name, front)) +
           (back.empty() ? "" : module_line("append-path", entry.name, back));
}

/// Lmod evaluates a whole Tcl file before it loads the modules that the file names. So what those
/// set now stands in for a variable that is then still unset.
void fall_back_on(const Variables& of_modules, std::vector<VariablePart>& parts) {
    for (VariablePart& part : parts) {
        if (of_modules.contains(part.name) && !is_secret_name(part.name)) {
            part.fallback = of_modules.at(part.name);
        }
        fall_back_on(of_modules, part.otherwise);
    }
}

/// `before` is the value that activation started from.
std::string change_lines(const std::string& name, const std::optional<std::string>& value,
                         const std::string& before) {
    if (!value) {
        return fmt::format("unsetenv {}\n", name);
    }
    if (!name.ends_with("PATH") && !name.ends_with("_DIRS")) {
        return module_line("setenv", name, tcl_text(*value));
    }
    std::vector<std::string> added;
    for (const std::string_view entry : split(*value, ':')) {
        if (!entry.empty() && !contains(split(before, ':'), entry)) {
            add_once(added, std::string(entry));
        }
    }
    return added.empty() ? "" : module_line("prepend-path", name, tcl_text(join(added, ":")));
}

/// The variables of a shell that has loaded the target's modules and nothing else.
Variables bare_shell(const TargetSpec& spec, const Variables& user) {
    Variables bare{{"PATH", "/usr/bin:/bin"}};
    for (const char* name : {"POPLAR_SDK", "POPLAR_SDK_ENABLED", "LOCKSTEP_HOST"}) {
        if (user.contains(name)) {
            bare[name] = user.at(name);
        }
    }
    return with_module_effects(spec.site.modules, user, std::move(bare));
}

} // namespace

std::string modulefile(const ActivationRequest& request, const fs::path& prefix,
                       const Variables& user, Reporter& reporter) {
    const TargetSpec& spec = request.target.spec;
    const Variables bare = bare_shell(spec, user);
    LockedTarget plain = request.target;
    plain.spec.site = {};
    plain.spec.environment.variables.clear();
    VariableChanges changes =
        activation_changes({plain, request.folder, request.project_dir}, bare, reporter);
    stamp_variables(spec, prefix, changes);

    std::string text = fmt::format("#%Module1.0\n# Written by `lockstep shell-hook --shell "
                                   "modulefile`.\nmodule-whatis \"lockstep's target {}\"\n",
                                   spec.name);
    for (const std::string& module : spec.site.modules) {
        text += fmt::format("module load {}\n", module);
    }
    const auto at_prefix = [&](const std::string& value) {
        return replace_all(value, request.folder.string(), prefix.string());
    };
    for (const auto& [name, value] : changes) {
        text += change_lines(name, value ? std::optional(at_prefix(*value)) : std::nullopt,
                             variable(bare, name));
    }
    const bool is_strict = spec.environment.numerics == Numerics::strict;
    const auto pins = transformed(strict_numerics(spec.facts),
                                  [](const auto& pin) { return std::string(pin.variable); });
    const Variables of_modules = with_module_effects(spec.site.modules, user, {});
    for (VariableTemplate& entry : variable_templates(spec)) {
        fall_back_on(of_modules, entry.parts);
        text += is_strict && contains(pins, entry.name) ? "" : template_lines(entry, prefix);
    }
    if (!spec.site.provided.empty()) {
        Reporter quiet;
        const Variables active = with_changes(user, activation_changes(request, user, quiet));
        const std::string folders =
            library_path_with(find_site_files(request.target, active), request.folder, "");
        text += folders.empty()
                    ? ""
                    : module_line("append-path", "LD_LIBRARY_PATH", tcl_text(at_prefix(folders)));
    }
    return text;
}

} // namespace lockstep
