#include "interop/export/writing.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "lockfiles/lock/selection.hpp"
#include "lockfiles/spec/site.hpp"
#include "lockfiles/spec/variable_template.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::interop {
namespace {

/// Breaks lines only outside backticks, so that a command can be copied.
std::string wrapped_comment(std::string_view text) {
    constexpr std::size_t width = 100;
    const std::string shown = printable(text);
    std::string comment;
    std::string line = "#";
    std::string unit;
    for (const std::string_view word : split_words(shown)) {
        unit.append(" ").append(word);
        if (std::ranges::count(unit, '`') % 2 != 0) {
            continue;
        }
        if (line.size() > 1 && line.size() + unit.size() > width) {
            comment += line + "\n";
            line = "#";
        }
        line += unit;
        unit.clear();
    }
    return comment + line + unit + "\n";
}

} // namespace

Packages packages_where(const ExportedTarget& target,
                        const std::function<bool(const LockedPackage&)>& wanted) {
    Packages found;
    for (const ExportedPackage& package : target.packages) {
        if (wanted(*package.locked)) {
            found.push_back(&package);
        }
    }
    return found;
}

std::vector<std::string> exported_names(const Packages& packages) {
    return transformed(packages, [](const auto* package) { return package->locked->name.str(); });
}

bool is_from_python(const LockedPackage& package) {
    return !package.is_conda();
}

bool is_source_tree(const LockedPackage& package) {
    return package.kind() == PackageKind::git || package.kind() == PackageKind::path;
}

std::string subdirectory_of(const LockedPackage& package) {
    return package.is_source() ? package.source_build()->subdirectory : "";
}

Packages in_install_order(const ExportedTarget& target) {
    return transformed(conda_install_order(*target.section), [&](const LockedPackage* package) {
        return &target.packages.at(
            static_cast<std::size_t>(package - target.section->packages.data()));
    });
}

void ExportWarnings::add(const std::string& message, std::string hint) {
    warnings_.push_back({{message, std::move(hint)}});
}

void ExportWarnings::leave_out(const Packages& packages, std::string_view what,
                               std::string_view other_format, std::string_view advice) {
    if (packages.empty()) {
        return;
    }
    const std::vector<std::string> names = exported_names(packages);
    warnings_.push_back(
        {{fmt::format("{} cannot hold {}, so it leaves out {} of target `{}`: {}", format_, what,
                      names.size(), target_.section->spec.name, join(names, ", ")),
          fmt::format("{} holds them{}", export_command(other_format), advice)},
         names});
}

void ExportWarnings::builds() {
    const auto names = exported_names(packages_where(target_, &LockedPackage::is_source));
    if (!names.empty()) {
        add(fmt::format("{} cannot hold the locked build environment and settings of {}, so the "
                        "installer chooses its own build tools",
                        format_, list_in_words(names)),
            fmt::format("`lockstep pack --target {} --out FILE` holds them",
                        target_.section->spec.name));
    }
}

void ExportWarnings::activation(bool holds_variables) {
    const TargetSpec& spec = target_.section->spec;
    std::vector<std::string> lost;
    for (const VariableTemplate& entry : variable_templates(spec)) {
        // conda sets a value as it is written, so `x:${PATH}` would replace PATH.
        if (!holds_variables || !fixed_value(entry)) {
            lost.push_back(fmt::format("the variable `{}`", entry.name));
        }
    }
    if (spec.environment.numerics == Numerics::strict) {
        lost.emplace_back("what `numerics = \"strict\"` sets and loads");
    }
    if (!lost.empty()) {
        add(fmt::format("{} cannot hold {}", format_, list_in_words(lost, "or")),
            fmt::format("`lockstep shell-hook --target {}` shows what to set", spec.name));
    }
    std::vector<std::string> of_site = each_in_backticks(spec.site.modules);
    append_all(of_site, transformed(spec.site.provided, provided_title));
    if (!of_site.empty()) {
        add(fmt::format("{} cannot hold the site's {}", format_, list_in_words(of_site)),
            spec.site.modules.empty()
                ? "install it on a machine that has them"
                : fmt::format("run `module load {}` before installing, and before each use",
                              join(spec.site.modules, " ")));
    }
}

void ExportWarnings::unexpanded_addresses() {
    std::string addresses;
    for (const ExportedPackage& package : target_.packages) {
        addresses += package.file.url;
    }
    for (const std::string& name : variables_named(addresses)) {
        add(fmt::format("addresses hold `${{{}}}`, which may be a secret, and not every installer "
                        "expands it in {}",
                        name, format_),
            "put its value in before installing, as `envsubst` does");
    }
}

std::string ExportWarnings::export_command(std::string_view format) const {
    const TargetSpec& spec = target_.section->spec;
    const std::string groups = join(spec.default_groups, ",");
    return fmt::format("`lockstep export --target {} --format {}{}`", spec.name, format,
                       groups.empty() ? "" : " --group " + groups);
}

std::string opening_comment(const std::string& targets, std::string_view command,
                            const std::vector<ExportDiagnostic>& warnings) {
    std::string text = wrapped_comment(fmt::format("Exported by lockstep from {}.", targets));
    text += fmt::format("# To install: {}\n", command);
    for (const ExportDiagnostic& warning : warnings) {
        text += "#\n" + wrapped_comment("Note: " + warning.message + ".") +
                wrapped_comment("Hint: " + warning.hint + ".");
    }
    return text;
}

std::string target_in_words(const LockedTarget& section) {
    const std::vector<std::string>& groups = section.spec.default_groups;
    return fmt::format("target `{}` ({}{}{}){}", section.spec.name,
                       to_string(section.spec.facts.platform), section.python ? ", Python " : "",
                       section.spec.interpreter == Interpreter::system ? section.spec.python
                       : section.python                                ? section.python->str()
                                                                       : "",
                       groups.empty() ? "" : " with " + groups_in_words(groups));
}

} // namespace lockstep::interop
