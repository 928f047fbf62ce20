#include "project/share/mirroring.hpp"

#include "base/document/toml_text.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "deploy/mirror/mirror.hpp"
#include "interop/export/export.hpp"
#include "lockfiles/lock/graph.hpp"
#include "project/share/sections.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

using SourceAddresses = std::map<std::string, std::string>;

/// A variable, unless a source's name cannot stand in it; else lines of the configuration.
std::vector<std::string> lockstep_lines(const SourceAddresses& addresses) {
    std::vector<std::string> pairs;
    std::vector<std::string> lines{"# lockstep, in ~/.config/lockstep/config.toml", "[mirrors]"};
    bool fits_variable = true;
    for (const auto& [name, address] : addresses) {
        fits_variable = fits_variable && name.find_first_of("= \t") == std::string::npos;
        pairs.push_back(name + "=" + address);
        lines.push_back(toml_key(name) + " = " + toml_quote(address));
    }
    if (!fits_variable) {
        return lines;
    }
    return {"# lockstep; each pair also works as `--mirror NAME=URL`",
            "export LOCKSTEP_MIRRORS=" + shell_quote(join(pairs, " "))};
}

/// Whether the manifest or a wheel asks for the package.
bool is_asked_for(const DependencyGraph& graph, const LockedPackage& package) {
    const auto edges = graph.dependents(package);
    return edges.empty() || std::ranges::any_of(edges, [](const auto* edge) {
               return edge->from == nullptr || !edge->from->is_conda();
           });
}

/// A package that is built for one platform is built for one Python.
bool is_fixed_by_a_dependent(const DependencyGraph& graph, const LockedPackage& python) {
    return std::ranges::any_of(graph.dependents(python), [](const auto* edge) {
        return edge->from != nullptr && edge->from->is_conda() &&
               edge->from->conda()->noarch == conda::Noarch::none;
    });
}

/// Unless pip is locked, the line must keep it out: conda adds it to every Python, and
/// micromamba to every line that names Python. Where that name is needed, it names the files.
std::optional<std::string> conda_line(const LockedTarget& section,
                                      const SourceAddresses& addresses) {
    const auto packages = interop::conda_install_order(section);
    if (packages.empty()) {
        return std::nullopt;
    }
    const DependencyGraph graph(section);
    const bool has_pip =
        std::ranges::any_of(packages, [](auto* each) { return each->name == "pip"; });
    std::string line = fmt::format("{}conda create --name {} --override-channels",
                                   has_pip ? "" : "CONDA_ADD_PIP_AS_PYTHON_DEPENDENCY=false ",
                                   shell_quote(section.spec.name));
    for (const std::string& channel : interop::channels_of(section)) {
        line += " --channel " + shell_quote(addresses.at(channel));
    }
    std::string pins;
    std::string files;
    bool names_files = false;
    for (const LockedPackage* package : packages) {
        const LockedConda& build = *package->conda();
        const Url folder = Url(addresses.at(package->source)) / build.subdir;
        files += " " + shell_quote((folder / percent_encode(build.file.name, "+!")).reveal());
        if (package->name == "python" && !has_pip) {
            names_files = !is_fixed_by_a_dependent(graph, *package);
        } else if (is_asked_for(graph, *package)) {
            pins += " " + shell_quote(fmt::format("{}={}={}", package->name, package->version,
                                                  build.build));
        }
    }
    return line + (names_files ? files : pins);
}

/// pip's line names every package and resolves nothing, since conda's meet some requirements.
MirrorCommands commands_for(const LockedTarget& section, const MirrorOutcome& mirror) {
    MirrorCommands commands{section.spec.name, conda_line(section, mirror.addresses)};
    std::string pins;
    for (const LockedPackage& package : section.packages) {
        if (deploy::is_in_mirror_index(package)) {
            pins += " " + shell_quote(fmt::format("{}=={}", package.name, package.version));
        } else if (package.is_source()) {
            commands.unlisted.push_back(package.name);
        }
    }
    if (!pins.empty()) {
        commands.pip = "pip install --no-deps --index-url " + shell_quote(mirror.index) + pins;
    }
    return commands;
}

std::string mirror_url(const std::optional<std::string>& url, const fs::path& folder) {
    if (!url) {
        return file_url(folder);
    }
    const std::string& given = *url;
    if (!is_url(given) && !given.starts_with('/')) {
        throw Error(ErrorCode::usage, "`--url` needs a URL or an absolute path", {},
                    "write it like `--url https://lab.example/packages`");
    }
    return is_url(given) ? without_address_secrets(without_any_login(given)) : file_url(given);
}

} // namespace

MirrorOutcome mirror_project(const MirrorRequest& request, const Session& session) {
    if (request.folder.empty()) {
        throw Error(ErrorCode::usage, "the mirror's folder has an empty name");
    }
    const fs::path folder = fs::weakly_canonical(fs::absolute(request.folder));
    const std::string url = mirror_url(request.url, folder);
    const Project project = session.project();
    const auto sections = shared_sections(project, request.frozen, DefaultTargets::all, session);
    const deploy::MirrorSummary summary =
        deploy::write_mirror(folder, with_supplies(sections, project, session), session.dry_run);
    const auto address = [&url](std::string_view path) {
        return (Url(url) / percent_encode(path, "/")).reveal();
    };
    MirrorOutcome outcome{summary, folder, section_names(sections), address(deploy::mirror_index)};
    for (const auto& [name, path] : summary.sources) {
        outcome.addresses.emplace(name, address(path));
    }
    outcome.lockstep_lines = lockstep_lines(outcome.addresses);
    for (const LockedTarget& section : sections) {
        outcome.commands.push_back(commands_for(section, outcome));
    }
    return outcome;
}

} // namespace lockstep
