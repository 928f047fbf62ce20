#include "base/json.hpp"
#include "base/text.hpp"
#include "interop/export/writing.hpp"
#include "lockfiles/lock/conda_needs.hpp"
#include "lockfiles/spec/variable_template.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <set>

namespace lockstep::interop {
namespace {

/// Bare where every YAML reader takes it for this text, else quoted.
std::string yaml_text(std::string_view text) {
    static const std::set<std::string> keywords{"y",     "n",  "yes", "no",  "true",
                                                "false", "on", "off", "null"};
    const bool is_bare = is_word(text, "_-./:=+%") &&
                         (is_letter(text.front()) || text.front() == '_') && !text.ends_with(':') &&
                         !keywords.contains(to_lower(text));
    return is_bare ? std::string(text) : Json(text).dump();
}

bool locks_conda_package(const ExportedTarget& target, std::string_view name) {
    return std::ranges::any_of(target.section->packages, [&](const LockedPackage& package) {
        return package.is_conda() && package.name == name;
    });
}

/// What follows a dependency's name. Fields in brackets become a version and a build, which every
/// reader of the format knows.
std::string conda_lock_constraint(const LockedMatchSpec& dependency, const std::string& name) {
    std::string text = dependency.str();
    if (text.find('[') != std::string::npos || !text.starts_with(name)) {
        const conda::MatchSpec spec = dependency.parse();
        text = conda::MatchSpec{.name = name, .version = spec.version, .build = spec.build}.str();
    }
    return std::string(trim(std::string_view(text).substr(name.size())));
}

/// The format has one constraint for each name. Where two cannot be joined, the first is kept.
std::map<std::string, std::string> conda_lock_needs(const LockedPackage& package,
                                                    const LockedTarget& section) {
    std::map<std::string, std::string> needs;
    const auto add = [&](const std::string& name, const std::string& constraint) {
        std::string& known = needs[name];
        if (known.empty()) {
            known = constraint;
        } else if (!constraint.empty() &&
                   (known + constraint).find_first_of(" |[") == std::string::npos) {
            known += "," + constraint;
        }
    };
    if (const LockedConda* build = package.conda()) {
        for (const LockedMatchSpec& spec : depends_in(section, *build)) {
            const std::string name = conda::leading_name(spec.str());
            add(name, conda_lock_constraint(spec, name));
        }
        return needs;
    }
    for (const LockedRequirement& spelt : package.requirements) {
        if (const auto requirement = spelt.parse(); package.name != requirement.name) {
            add(requirement.name, requirement.specifiers.str());
        }
    }
    return needs;
}

std::string conda_lock_entry(const ExportedPackage& package, const LockedTarget& section) {
    const LockedPackage& locked = *package.locked;
    const std::string platform = to_string(section.spec.facts.platform);
    const auto needs = conda_lock_needs(locked, section);
    std::string text =
        fmt::format("- name: {}\n  version: {}\n  manager: {}\n  platform: {}\n  dependencies:{}\n",
                    yaml_text(locked.name), yaml_text(locked.version.str()),
                    locked.is_conda() ? "conda" : "pip", platform, needs.empty() ? " {}" : "");
    for (const auto& [name, constraint] : needs) {
        const bool is_any = constraint.empty() && is_from_python(locked);
        text += fmt::format("    {}: {}\n", yaml_text(name), yaml_text(is_any ? "*" : constraint));
    }
    const std::string url = yaml_text(package.file.url);
    text +=
        fmt::format("  url: {}\n  hash:\n    sha256: \"{}\"\n", url, locked.file()->hash().hex());
    if (locked.is_conda()) {
        text += fmt::format("  build: {}\n", yaml_text(locked.conda()->build));
    } else if (locked.url) {
        text += fmt::format("  source:\n    type: url\n    url: {}\n", url);
    }
    return text + "  category: main\n  optional: false\n";
}

/// An entry is a download with a hash, and micromamba refuses the whole file unless it can read a
/// name and a version from each download's name.
bool is_beyond_conda_lock(const LockedPackage& package) {
    const auto* sdist = std::get_if<LockedSdist>(&package.details);
    return is_source_tree(package) ||
           (sdist != nullptr &&
            (!sdist->build.subdirectory.empty() || !sdist->file.name.ends_with(".tar.gz") ||
             sdist->file.name.find('-') == std::string::npos));
}

/// Says what the file cannot hold of the target, and gives the rest.
Packages conda_lock_packages(const ExportedTarget& target, std::vector<ExportDiagnostic>& into) {
    const Packages for_pip = packages_where(target, [&](const LockedPackage& package) {
        return is_from_python(package) && !is_beyond_conda_lock(package);
    });
    const std::string& name = target.section->spec.name;
    ExportWarnings warnings(target, "conda-lock.yml", into);
    warnings.leave_out(packages_where(target, is_beyond_conda_lock),
                       "source packages other than a whole `NAME-VERSION.tar.gz`", "pylock");
    if (!for_pip.empty() && !locks_conda_package(target, "python")) {
        warnings.add(fmt::format("target `{}` uses the system's Python, so the file has none for "
                                 "its Python packages",
                                 name),
                     warnings.export_command("pylock") + " suits a virtual environment");
    } else if (!for_pip.empty() && !locks_conda_package(target, "pip")) {
        warnings.add(fmt::format("installers need pip for the Python packages of target `{}`, and "
                                 "it is not locked",
                                 name),
                     "run `lockstep add --conda pip` and export again");
    }
    warnings.builds();
    warnings.activation(false);
    warnings.unexpanded_addresses();

    Packages held = in_install_order(target);
    held.insert(held.end(), for_pip.begin(), for_pip.end());
    return held;
}

std::string conda_lock_channels(const std::vector<ExportedTarget>& targets) {
    std::string text;
    std::set<std::string> seen;
    for (const ExportedTarget& target : targets) {
        for (const auto& [source, channel] : target.channels) {
            if (seen.insert(channel).second) {
                text += fmt::format("\n  - url: {}\n    used_env_vars: {}", yaml_text(channel),
                                    Json(variables_named(channel)).dump(Json::Layout::compact));
            }
        }
    }
    return text.empty() ? " []" : text;
}

/// Names each package's channel where there is a choice, so that priority cannot hide it.
std::vector<std::string> environment_specs(const ExportedTarget& target, bool needs_pip) {
    std::vector<std::string> specs;
    for (const ExportedPackage* package : packages_where(target, &LockedPackage::is_conda)) {
        const LockedPackage& locked = *package->locked;
        std::string channel;
        for (const auto& [source, name] : target.channels) {
            channel = source == locked.source && target.channels.size() > 1 ? name + "::" : channel;
        }
        specs.push_back(fmt::format("{}{}={}={}", channel, locked.name, locked.version.str(),
                                    locked.conda()->build));
    }
    if (const TargetSpec& spec = target.section->spec; spec.interpreter == Interpreter::system) {
        specs.push_back("python=" + spec.python);
    }
    if (needs_pip && !locks_conda_package(target, "pip")) {
        specs.emplace_back("pip");
    }
    return specs;
}

void environment_warnings(const ExportedTarget& target, bool drops_hashes,
                          std::vector<ExportDiagnostic>& into) {
    ExportWarnings warnings(target, "environment.yml", into);
    if (!packages_where(target, &LockedPackage::is_conda).empty()) {
        warnings.add("environment.yml pins conda packages by version and build, not by hash, and "
                     "conda may add pip and what it needs",
                     warnings.export_command("conda-lock") + " holds the exact files");
    }
    if (drops_hashes) {
        const auto names = exported_names(packages_where(target, is_source_tree));
        warnings.add(
            fmt::format("the `pip` section has no hashes, since pip would demand one of {}",
                        list_in_words(names)),
            warnings.export_command("pylock") + " holds them");
    }
    warnings.builds();
    warnings.activation(true);
}

} // namespace

Export write_explicit_list(const ExportedTarget& target) {
    const Packages held = in_install_order(target);
    Export result{.packages = held.size()};
    ExportWarnings warnings(target, "an explicit list", result.warnings);
    warnings.leave_out(packages_where(target, is_from_python), "wheels or source packages",
                       "pylock", "; install that second");
    warnings.activation(false);
    warnings.unexpanded_addresses();

    result.text =
        opening_comment(target_in_words(*target.section),
                        "micromamba create --name NAME --file FILE", result.warnings) +
        fmt::format("# platform: {}\n@EXPLICIT\n", to_string(target.section->spec.facts.platform));
    for (const ExportedPackage* package : held) {
        result.text +=
            fmt::format("{}#{}\n", package->file.url, package->locked->file()->hash().hex());
    }
    return result;
}

Export write_environment(const ExportedTarget& target, const ExportOptions& options) {
    const Packages for_pip = packages_where(target, is_from_python);
    const std::size_t trees = packages_where(target, is_source_tree).size();
    Export result{.packages = target.packages.size()};
    environment_warnings(target, options.hashes && trees > 0 && trees < for_pip.size(),
                         result.warnings);

    std::string& text = result.text;
    text = opening_comment(target_in_words(*target.section),
                           "micromamba create --file environment.yml", result.warnings);
    text += fmt::format("name: {}\nchannels:\n", yaml_text(options.name));
    for (const auto& [source, channel] : target.channels) {
        text += fmt::format("  - {}\n", yaml_text(channel));
    }
    const std::vector<std::string> specs = environment_specs(target, !for_pip.empty());
    text +=
        specs.empty() ? "  - nodefaults\ndependencies: []\n" : "  - nodefaults\ndependencies:\n";
    for (const std::string& spec : specs) {
        text += fmt::format("  - {}\n", yaml_text(spec));
    }
    text += for_pip.empty() ? "" : "  - pip:\n";
    for (const std::string& line : pip_lines(target, for_pip, options.hashes && trees == 0, " ")) {
        text += fmt::format("      - {}\n", yaml_text(line));
    }
    std::string variables;
    for (const VariableTemplate& entry : variable_templates(target.section->spec)) {
        if (const auto value = fixed_value(entry)) {
            variables += fmt::format("  {}: {}\n", yaml_text(entry.name), yaml_text(*value));
        }
    }
    text += variables.empty() ? "" : "variables:\n" + variables;
    return result;
}

Export write_conda_lock(const std::vector<ExportedTarget>& targets, const ExportOptions& options) {
    Export result;
    std::vector<std::string> described;
    std::string hashes;
    std::string platforms;
    std::string packages;
    for (const ExportedTarget& target : targets) {
        const std::string platform = to_string(target.section->spec.facts.platform);
        described.push_back(target_in_words(*target.section));
        hashes += fmt::format("    {}: \"{}\"\n", platform, section_digest(*target.section).hex());
        platforms += fmt::format("  - {}\n", platform);
        for (const ExportedPackage* package : conda_lock_packages(target, result.warnings)) {
            packages += conda_lock_entry(*package, *target.section);
            ++result.packages;
        }
    }
    result.text =
        opening_comment(list_in_words(described),
                        "micromamba create --name NAME --file conda-lock.yml", result.warnings) +
        fmt::format("version: 1\nmetadata:\n  content_hash:\n{}  channels:{}\n"
                    "  platforms:\n{}  sources:\n  - {}\npackage:{}\n{}",
                    hashes, conda_lock_channels(targets), platforms, yaml_text(options.lock_path),
                    packages.empty() ? " []" : "", packages);
    return result;
}

} // namespace lockstep::interop
