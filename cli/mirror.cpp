#include "deploy/mirror/mirror.hpp"
#include "base/secrets.hpp"

#include "base/document/toml_text.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "cli/commands.hpp"
#include "cli/shared_sections.hpp"
#include "fetch/http/urls.hpp"
#include "interop/export/export.hpp"
#include "lockfiles/lock/graph.hpp"
#include "project/target_sources.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::cli {
namespace {

constexpr const char* mirror_details =
    R"(Copies the locked files of all targets into a folder, as standard indexes and conda channels, and
prints how lockstep, pip and conda use it. Any static web server can serve the folder. Running it
again resumes, mends damaged files and adds to what is there.

Examples:
  lockstep mirror /project/shared/mirror
  lockstep mirror /srv/www/packages --url https://lab.example/packages
  lockstep mirror mirror --target gpu --dry-run)";

/// The lines that use a mirror at one address.
class MirrorUse {
public:
    MirrorUse(std::string url, const deploy::MirrorSummary& summary)
        : url_(std::move(url)), summary_(summary) {}

    std::string address(std::string_view path) const {
        return fetch::url_below(url_, percent_encode(path, "/"));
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
            words += " " +
                     shell_quote(fetch::url_below(address(summary_.sources.at(package->source)),
                                                  package->conda()->subdir + "/" +
                                                      percent_encode(package->file()->name, "+!")));
        }
        return words;
    }

    std::string url_;
    const deploy::MirrorSummary& summary_;
};

void print_mirror_use(Console& console, const MirrorUse& use,
                      const std::vector<LockedTarget>& sections) {
    for (const std::string& line : use.lockstep_lines()) {
        console.print(line, line.starts_with('#') ? Console::Style::dim : Console::Style::plain);
    }
    for (const LockedTarget& section : sections) {
        const auto print = [&](const std::string& heading, const std::optional<std::string>& line) {
            if (line) {
                console.print(heading, Console::Style::dim);
                console.print(*line);
            }
        };
        std::vector<std::string> unlisted;
        for (const LockedPackage& package : section.packages) {
            if (package.is_source() && !deploy::is_in_mirror_index(package)) {
                unlisted.push_back(package.name);
            }
        }
        const std::string& name = section.spec.name;
        print(fmt::format("# conda or micromamba, for target `{}`", name), use.conda_line(section));
        print(fmt::format("# pip or `uv pip`, for target `{}`{}{}", name,
                          unlisted.empty() ? "" : "; an index cannot list ",
                          list_in_words(unlisted)),
              use.pip_line(section));
    }
}

Json mirror_json(const deploy::MirrorSummary& summary, const MirrorUse& use,
                 const std::vector<LockedTarget>& sections) {
    Json::Object mirrors;
    for (const auto& [name, path] : summary.sources) {
        mirrors.emplace_back(name, use.address(path));
    }
    Json::Object commands;
    for (const LockedTarget& section : sections) {
        commands.emplace_back(section.spec.name, Json::Object{{"conda", use.conda_line(section)},
                                                              {"pip", use.pip_line(section)}});
    }
    return Json::Object{{"targets", section_names(sections)},
                        {"files", summary.files},
                        {"bytes", summary.bytes},
                        {"downloaded_files", summary.downloaded_files},
                        {"downloaded_bytes", summary.downloaded_bytes},
                        {"other_files", summary.other_files},
                        {"left_out", summary.left_out},
                        {"index", use.address(deploy::mirror_index)},
                        {"mirrors", std::move(mirrors)},
                        {"commands", std::move(commands)}};
}

void report_mirror(Invocation& invocation, const deploy::MirrorSummary& summary,
                   const std::vector<LockedTarget>& sections) {
    Console& console = invocation.console();
    const bool dry_run = invocation.dry_run;
    console.status(fmt::format(
        "{} {} ({}) of {} into `{}`{}", dry_run ? "Would mirror" : "Mirrored",
        count_of(summary.files, "file"), format_size(summary.bytes), sections_in_words(sections),
        invocation.value("DIR"), dry_run ? "" : " in " + console.elapsed()));
    console.status_line(fmt::format("{} ({}) {}, {} already there, {} of other locks kept",
                                    summary.downloaded_files, format_size(summary.downloaded_bytes),
                                    dry_run ? "to download" : "downloaded",
                                    summary.files - summary.downloaded_files, summary.other_files),
                        Console::Style::dim);
    if (!summary.left_out.empty()) {
        console.warning(fmt::format("the mirror cannot stand in for the local path of {}",
                                    list_in_words(summary.left_out)),
                        "copy it along with the project, or use `lockstep pack`");
    }
}

std::string mirror_url(const Invocation& invocation, const fs::path& folder) {
    if (!invocation.has("--url")) {
        return file_url(folder);
    }
    const std::string given = invocation.value("--url");
    if (!is_url(given) && !given.starts_with('/')) {
        throw Error(ErrorCode::usage, "`--url` needs a URL or an absolute path", {},
                    "write it like `--url https://lab.example/packages`");
    }
    return is_url(given) ? without_address_secrets(without_any_login(given)) : file_url(given);
}

int run_mirror(Invocation& invocation) {
    if (invocation.value("DIR").empty()) {
        throw Error(ErrorCode::usage, "the mirror's folder has an empty name");
    }
    const fs::path folder = fs::weakly_canonical(fs::absolute(invocation.value("DIR")));
    const std::string url = mirror_url(invocation, folder);
    const Project project = Project::find(fs::current_path());
    const auto sections = shared_sections(invocation, project, DefaultTargets::all);
    std::vector<deploy::MirroredTarget> targets;
    targets.reserve(sections.size());
    for (const LockedTarget& section : sections) {
        targets.push_back(
            {section, target_sources(invocation.fetcher(), section.spec, project.directory())});
    }
    const deploy::MirrorSummary summary = deploy::write_mirror(
        folder, targets,
        {.cache = invocation.cache(), .offline = invocation.offline, .dry_run = invocation.dry_run},
        invocation.console());
    report_mirror(invocation, summary, sections);
    const MirrorUse use(url, summary);
    if (invocation.json()) {
        invocation.console().print_json(mirror_json(summary, use, sections)
                                            .set("folder", folder.string())
                                            .set("dry_run", invocation.dry_run));
    } else if (!invocation.dry_run) {
        print_mirror_use(invocation.console(), use, sections);
    }
    return exit_done;
}

} // namespace

Command mirror_command() {
    return {.name = "mirror",
            .summary = "Copy the locked files into an index and a conda channel",
            .details = mirror_details,
            .options = {{.name = "DIR",
                         .help = "the mirror's folder",
                         .takes = Option::Takes::one,
                         .required = true},
                        {"--url", "where others will find the folder, for the printed lines",
                         Option::Takes::one, "URL"},
                        frozen_option()},
            .run = run_mirror};
}

} // namespace lockstep::cli
