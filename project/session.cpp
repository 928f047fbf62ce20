#include "project/session.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "fetch/config/folders.hpp"
#include "project/project.hpp"

#include <fmt/format.h>

namespace lockstep {
namespace {

std::vector<std::string> logins_in_manifest(const fs::path& project_dir,
                                            const std::string& target) try {
    const Manifest manifest = Project(project_dir).manifest_as_found();
    const TargetSpec* spec = manifest.find(target);
    return spec == nullptr ? std::vector<std::string>() : spec->sources.credentials;
} catch (const Error&) {
    return {};
}

/// A login made of variables stays in the settings, but a package's `source` and `url` lack it.
std::vector<std::string> logins_of_variables(const TargetSpec& spec) {
    std::vector<std::string> addresses;
    for (const auto* list :
         {&spec.sources.indexes, &spec.sources.channels, &spec.sources.find_links}) {
        append_all(addresses, *list);
    }
    for (const auto& [project, index] : spec.sources.package_index) {
        addresses.push_back(index);
    }
    for (const auto* list :
         {&spec.requests.pypi, &spec.policy.constraints, &spec.policy.overrides}) {
        append_all(addresses, transformed(*list, &pypi::Requirement::url));
    }
    append_all(addresses, transformed(spec.requests.conda, &conda::MatchSpec::channel));
    for (const auto& [project, build] : spec.builds) {
        append_all(addresses, transformed(build.pypi, &pypi::Requirement::url));
        append_all(addresses, transformed(build.conda, &conda::MatchSpec::channel));
    }
    std::erase_if(addresses, [](const auto& each) { return without_credentials(each) == each; });
    return addresses;
}

bool is_on(const Variables& variables, const char* name) {
    const std::string setting = to_lower(variable(variables, name));
    return !setting.empty() && !contains(split_words("0 false no off"), setting);
}

Error no_project(const fs::path& named) {
    const std::string manifest = ManifestFile().name;
    if (named.empty() && path_exists(ManifestFile::pyproject().name)) {
        return {ErrorCode::not_found,
                fmt::format("there is no `{}` in this folder or above it", manifest),
                {"the pyproject.toml here has no `[tool.lockstep]` table"},
                "make that file the manifest with `lockstep init --pyproject`"};
    }
    if (named.empty()) {
        return {ErrorCode::not_found,
                fmt::format("there is no `{}` in this folder or above it", manifest),
                {},
                "start a project here with `lockstep init torch==2.10.0`, or change to its folder"};
    }
    return {ErrorCode::not_found,
            fmt::format("there is no `{}` in `{}` or above it", manifest, named.string()),
            {},
            "give `--project` the project's folder, or start one there with `lockstep init`"};
}

} // namespace

Session::Session(Variables environment, Reporter& listener)
    : variables(std::move(environment)), reporter(listener),
      offline(is_on(variables, "LOCKSTEP_OFFLINE")),
      no_build(is_on(variables, "LOCKSTEP_NO_BUILD")) {}

std::string Session::target() const {
    return named_targets.empty() ? variable(variables, "LOCKSTEP_TARGET") : named_targets.back();
}

std::vector<std::string> Session::targets() const {
    const std::string given = named_targets.empty() ? target() : join(named_targets, ",");
    std::vector<std::string> names;
    for (const std::string_view name : split(given, ',')) {
        if (!trim(name).empty()) {
            names.emplace_back(trim(name));
        }
    }
    return names;
}

fs::path Session::start_folder() const {
    if (named_project.empty()) {
        return fs::current_path();
    }
    const fs::path folder = fs::weakly_canonical(fs::absolute(named_project));
    return folder.has_filename() ? folder : folder.parent_path();
}

Project Session::project() const {
    if (auto found = Project::try_find(start_folder())) {
        return *found;
    }
    throw no_project(named_project);
}

std::optional<Project> Session::try_project() const {
    auto found = Project::try_find(start_folder());
    if (!found && !named_project.empty() && !path_exists(named_project / ".lockstep")) {
        throw no_project(named_project);
    }
    return found;
}

Project Session::project_or_here() const {
    return Project::try_find(start_folder()).value_or(Project(start_folder()));
}

std::optional<fs::path> Session::envs_dir() const {
    return configured_envs_dir(variables, no_config);
}

Cache Session::cache() const {
    return Cache::chosen_by(variables).with_shared(configured_shared_caches(variables, no_config));
}

FetchSettings Session::fetch_settings() const {
    return {.cache = cache(),
            .mirrors = mirrors,
            .offline = offline,
            .no_config = no_config,
            .refresh = refresh,
            .variables = variables};
}

Fetcher& Session::fetcher() const {
    if (!fetcher_) {
        fetcher_ = std::make_unique<Fetcher>(fetch_settings(), reporter);
    }
    return *fetcher_;
}

PackageSources& Session::sources(const TargetSpec& spec, const fs::path& project_dir) const {
    fetcher().add_logins(spec.sources.credentials.empty()
                             ? logins_in_manifest(project_dir, spec.name)
                             : spec.sources.credentials);
    fetcher().add_logins(logins_of_variables(spec));
    return fetcher().sources(spec.sources.addresses, project_dir, spec.manifest);
}

PackageSupply Session::supply(PackageSources& sources,
                              const std::optional<SystemPython>& system_python) const {
    return {.cache = cache(),
            .sources = sources,
            .offline = offline,
            .reporter = reporter,
            .variables = variables,
            .system_python = system_python,
            .no_build = no_build};
}

void Session::close() const {
    if (fetcher_) {
        fetcher_->close();
    }
}

} // namespace lockstep
