#include "project/lock/pip_sources.hpp"

#include "base/document/toml_text.hpp"
#include "base/error.hpp"
#include "base/io/files.hpp"
#include "base/lists.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "lockfiles/manifest/literal_secrets.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

namespace lockstep {
namespace {

using PackagesByName = std::map<std::string, const LockedPackage*>;

/// The projects that one of pip's sources has other files of.
struct Namesakes {
    ExtraSource source;
    std::vector<std::string> projects;
};

PackagesByName taken_from_pypi(const LockedTarget& target) {
    PackagesByName packages;
    for (const LockedPackage* package : with_build_packages(target.packages)) {
        if (package->source == "pypi" && !package->url && !package->is_conda()) {
            packages.emplace(package->name.str(), package);
        }
    }
    return packages;
}

/// Without those that `[package-index]` sends there.
PackagesByName newly_from_pypi(const LockedTarget& target, const Lock& earlier) {
    PackagesByName packages = taken_from_pypi(target);
    for (const LockedTarget& section : earlier.targets) {
        for (const auto& [name, package] : taken_from_pypi(section)) {
            packages.erase(name);
        }
    }
    for (const auto& [name, index] : target.spec.sources.package_index) {
        packages.erase(name);
    }
    return packages;
}

std::string name_of_extra(const ExtraSource& source) {
    return std::string(source.is_find_links ? find_links_prefix : "") + source.url.reveal();
}

/// Without its login, which pip's settings lend, and with a variable for any other secret.
std::string location_of_extra(const ExtraSource& source, SecretNamer& namer) {
    return source.url.is_file() ? source.url.file_path().string()
                                : namer.in_addresses(without_logins(source.url.reveal()));
}

/// A source that offers the very file, as a proxy of PyPI does, has no other project of that name.
bool has_namesake(WheelIndex& index, const LockedPackage& package) {
    const auto files = index.files(package.name);
    const LockedFile& locked = *package.file();
    return !files.empty() && std::ranges::none_of(files, [&](const pypi::IndexFile& file) {
        return file.filename == locked.name &&
               (file.sha256 ? *file.sha256 : index.identity(file).sha256) == locked.sha256;
    });
}

std::string ignoring_advice(const TargetSpec& spec) {
    return fmt::format("to lock without pip's other sources, add this {}, or to "
                       "`~/.config/lockstep/config.toml` for all your projects:\n"
                       "pip-sources = \"ignore\"",
                       spec.manifest.top());
}

/// Takes the projects that it finds out of `packages`.
Namesakes find_namesakes(const ExtraSource& source, PackagesByName& packages,
                         PackageSources& sources, const TargetSpec& spec) {
    Namesakes found{source};
    if (source.url.is_file() && !path_exists(source.url.file_path())) {
        return found; // pip passes over it too
    }
    std::vector<std::string> names;
    for (const auto& [name, package] : packages) {
        names.push_back(name);
    }
    try {
        WheelIndex& index = sources.index(name_of_extra(source));
        for (const std::string& name : names) {
            index.prefetch_files(name);
        }
        for (const auto& [name, package] : packages) {
            if (has_namesake(index, *package)) {
                found.projects.push_back(name);
            }
        }
    } catch (const Error& error) {
        throw error
            .within(fmt::format("cannot tell whether `{}`, which {} names, has its own {}",
                                source.url, source.origin,
                                list_first_in_words(each_in_backticks(names), 3)))
            .with_further_hint(ignoring_advice(spec));
    }
    for (const std::string& name : found.projects) {
        packages.erase(name);
    }
    return found;
}

std::string list_line(std::string_view key, const std::vector<std::string>& items) {
    return fmt::format("{} = [{}]", key, join(transformed(items, toml_quote), ", "));
}

/// A source that is merely listed would lose to a higher version on PyPI, unless it is the first
/// index. A further index would also end the automatic choice of torch's source.
std::string adding_advice(const std::vector<Namesakes>& all, const LockedTarget& target,
                          const TargetSpec& shared) {
    const SourceSettings& now = target.spec.sources;
    const bool may_be_first =
        now.index_strategy == IndexStrategy::first && target.torch_backend.empty();
    std::vector<std::string> indexes;
    std::vector<std::string> find_links = now.find_links;
    std::vector<std::string> ties;
    SecretNamer namer;
    for (const auto& [source, projects] : all) {
        const std::string location = location_of_extra(source, namer);
        if (source.is_find_links) {
            find_links.push_back(location);
        } else if (may_be_first) {
            indexes.push_back(location);
            continue;
        }
        const auto name = std::string(source.is_find_links ? find_links_prefix : "") + location;
        for (const std::string& project : projects) {
            ties.push_back(fmt::format("{} = {}", toml_key(project), toml_quote(name)));
        }
    }
    std::vector<std::string> lines;
    if (!indexes.empty()) {
        append_all(indexes, now.indexes);
        lines.push_back(list_line("indexes", indexes));
    }
    if (find_links != now.find_links) {
        lines.push_back(list_line("find-links", find_links));
    }
    const ManifestFile& file = target.spec.manifest;
    const bool has_table = !now.package_index.empty();
    if (has_table && !ties.empty()) {
        lines.push_back(fmt::format("and these below `{}`:", file.heading("package-index")));
    }
    for (const std::string& tie : ties) {
        lines.push_back(has_table ? tie : "package-index." + tie);
    }
    const bool is_shared =
        now.indexes == shared.sources.indexes && now.find_links == shared.sources.find_links;
    if (!namer.named().empty()) {
        lines.push_back("a variable stands for each secret" + export_advice(namer));
    }
    return fmt::format("to take pip's, set this {}:\n{}",
                       is_shared
                           ? file.top()
                           : fmt::format("below `{}` in {}",
                                         file.heading("targets." + target.spec.name), file.name),
                       join(lines, "\n"));
}

Error namesake_error(const std::vector<Namesakes>& all, const LockedTarget& target,
                     const TargetSpec& shared) {
    std::vector<std::string> projects;
    std::vector<std::string> causes;
    for (const Namesakes& each : all) {
        append_all(projects, each.projects);
        causes.push_back(fmt::format("`{}`, which {} names, has its own {}", each.source.url,
                                     each.source.origin,
                                     list_first_in_words(each_in_backticks(each.projects), 5)));
    }
    return {ErrorCode::conflict,
            fmt::format("{} would come from `pypi`, but pip has another source on this machine",
                        list_first_in_words(each_in_backticks(projects), 3)),
            std::move(causes),
            adding_advice(all, target, shared) + "\n" + ignoring_advice(target.spec)};
}

} // namespace

void check_pip_sources(const LockOutcome& outcome, const Lock& earlier, const Project& project,
                       const Manifest& manifest, const Session& session) {
    std::string no_index;
    for (const std::string& name : outcome.solved) {
        const LockedTarget& target = *outcome.lock.find(name);
        const TargetSpec& spec = *manifest.find(name);
        PackagesByName packages = newly_from_pypi(target, earlier);
        if (packages.empty() || manifest.ignoring_pip_sources.contains(name)) {
            continue;
        }
        PackageSources& sources = session.sources(spec, project.directory());
        const UnlistedSources unlisted =
            sources.unlisted(spec.sources.indexes, spec.sources.find_links);
        std::vector<Namesakes> all;
        for (const ExtraSource& source : unlisted.sources) {
            if (auto found = find_namesakes(source, packages, sources, spec);
                !found.projects.empty()) {
                all.push_back(std::move(found));
            }
        }
        if (!all.empty()) {
            throw namesake_error(all, target, manifest.shared);
        }
        no_index = unlisted.no_index;
    }
    if (!no_index.empty()) {
        session.reporter.warning(
            fmt::format("new packages come from `pypi`, although {} tells pip to use no index",
                        no_index),
            fmt::format("to use none either, write `indexes = []` and `find-links` {}; "
                        "`pip-sources = \"ignore\"` ends this warning",
                        manifest.shared.manifest.top()));
    }
}

} // namespace lockstep
