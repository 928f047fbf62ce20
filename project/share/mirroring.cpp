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

/// The lines that use a mirror at one address.
class MirrorUse {
public:
    MirrorUse(std::string url, const deploy::MirrorSummary& summary)
        : url_(std::move(url)), summary_(summary) {}

    std::string address(std::string_view path) const {
        return (Url(url_) / percent_encode(path, "/")).reveal();
    }

    /// The value of `LOCKSTEP_MIRRORS`, unless a name cannot stand in it.
    std::optional<std::string> pairs() const {
        std::vector<std::string> words;
        for (const auto& [name, path] : summary_.sources) {
            if (name.find_first_of("= \t") != std::string::npos) {
                return std::nullopt;
            }
            words.push_back(name + "=" + address(path));
        }
        return join(words, " ");
    }

    std::vector<std::string> lockstep_lines() const {
        if (const auto value = pairs()) {
            return {"# lockstep; each pair also works as `--mirror NAME=URL`",
                    "export LOCKSTEP_MIRRORS=" + shell_quote(*value)};
        }
        std::vector<std::string> lines{"# lockstep, in ~/.config/lockstep/config.toml",
                                       "[mirrors]"};
        for (const auto& [name, path] : summary_.sources) {
            lines.push_back(toml_key(name) + " = " + toml_quote(address(path)));
        }
        return lines;
    }

    /// Names every package and lets pip resolve nothing, since conda's meet some requirements.
    std::optional<std::string> pip_line(const LockedTarget& section) const {
        std::string pins;
        for (const LockedPackage& package : section.packages) {
            if (deploy::is_in_mirror_index(package)) {
                pins += " " + shell_quote(fmt::format("{}=={}", package.name, package.version));
            }
        }
        const std::string index = shell_quote(address(deploy::mirror_index));
        return pins.empty() ? std::nullopt
                            : std::optional("pip install --no-deps --index-url " + index + pins);
    }

    /// Unless pip is locked, the line must keep it out: conda adds it to every Python, and
    /// micromamba to every line that names Python. Where that name is needed, it names the files.
    std::optional<std::string> conda_line(const LockedTarget& section) const {
        const auto packages = interop::conda_install_order(section);
        if (packages.empty()) {
            return std::nullopt;
        }
        const DependencyGraph graph(section);
        const bool has_pip = std::any_of(packages.begin(), packages.end(),
                                         [](const auto* each) { return each->name == "pip"; });
        std::string line = fmt::format("{}conda create --name {} --override-channels",
                                       has_pip ? "" : "CONDA_ADD_PIP_AS_PYTHON_DEPENDENCY=false ",
                                       shell_quote(section.spec.name));
        for (const std::string& channel : interop::channels_of(section)) {
            line += " --channel " + shell_quote(address(summary_.sources.at(channel)));
        }
        std::string pins;
        for (const LockedPackage* package : packages) {
            if (package->name == "python" && !has_pip) {
                if (!is_fixed_by_a_dependent(graph, *package)) {
                    return line + file_addresses(packages);
                }
            } else if (is_asked_for(graph, *package)) {
                pins += " " + shell_quote(fmt::format("{}={}={}", package->name, package->version,
                                                      package->conda()->build));
            }
        }
        return line + pins;
    }

private:
    /// By the manifest or by a wheel.
    static bool is_asked_for(const DependencyGraph& graph, const LockedPackage& package) {
        const auto edges = graph.dependents(package);
        return edges.empty() || std::any_of(edges.begin(), edges.end(), [](const auto* edge) {
                   return edge->from == nullptr || !edge->from->is_conda();
               });
    }

    /// A package that is built for one platform is built for one Python.
    static bool is_fixed_by_a_dependent(const DependencyGraph& graph, const LockedPackage& python) {
        const auto edges = graph.dependents(python);
        return std::any_of(edges.begin(), edges.end(), [](const auto* edge) {
            return edge->from != nullptr && edge->from->is_conda() &&
                   edge->from->conda()->noarch == conda::Noarch::none;
        });
    }

    std::string file_addresses(const std::vector<const LockedPackage*>& packages) const {
        std::string words;
        for (const LockedPackage* package : packages) {
            const Url channel(address(summary_.sources.at(package->source)));
            const Url file =
                channel / package->conda()->subdir / percent_encode(package->file()->name, "+!");
            words += " " + shell_quote(file.reveal());
        }
        return words;
    }

    std::string url_;
    const deploy::MirrorSummary& summary_;
};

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
    const Project project = Project::find();
    const auto sections = shared_sections(project, request.frozen, DefaultTargets::all, session);
    const deploy::MirrorSummary summary =
        deploy::write_mirror(folder, with_supplies(sections, project, session), session.dry_run);
    const MirrorUse use(url, summary);
    MirrorOutcome outcome{summary, folder, section_names(sections),
                          use.address(deploy::mirror_index)};
    for (const auto& [name, path] : summary.sources) {
        outcome.addresses.emplace(name, use.address(path));
    }
    outcome.lockstep_lines = use.lockstep_lines();
    for (const LockedTarget& section : sections) {
        std::vector<std::string> unlisted;
        for (const LockedPackage& package : section.packages) {
            if (package.is_source() && !deploy::is_in_mirror_index(package)) {
                unlisted.push_back(package.name);
            }
        }
        outcome.commands.push_back(
            {section.spec.name, use.conda_line(section), use.pip_line(section), unlisted});
    }
    return outcome;
}

} // namespace lockstep
