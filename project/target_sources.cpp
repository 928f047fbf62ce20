#include "project/target_sources.hpp"

#include "base/error.hpp"
#include "base/url.hpp"
#include "project/project.hpp"

namespace lockstep {
namespace {

std::vector<std::string> logins_in_manifest(const Project& project, const std::string& target) try {
    const Manifest manifest = project.read_manifest();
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
        addresses.insert(addresses.end(), list->begin(), list->end());
    }
    for (const auto& [project, index] : spec.sources.package_index) {
        addresses.push_back(index);
    }
    for (const auto* list :
         {&spec.requests.pypi, &spec.policy.constraints, &spec.policy.overrides}) {
        for (const pypi::Requirement& request : *list) {
            addresses.push_back(request.url);
        }
    }
    for (const conda::MatchSpec& request : spec.requests.conda) {
        addresses.push_back(request.channel);
    }
    for (const auto& [project, build] : spec.builds) {
        for (const pypi::Requirement& request : build.pypi) {
            addresses.push_back(request.url);
        }
        for (const conda::MatchSpec& request : build.conda) {
            addresses.push_back(request.channel);
        }
    }
    std::erase_if(addresses, [](const auto& each) { return without_credentials(each) == each; });
    return addresses;
}

} // namespace

PackageSources& target_sources(Fetcher& fetcher, const TargetSpec& spec,
                               const fs::path& project_dir) {
    fetcher.add_logins(spec.sources.credentials.empty()
                           ? logins_in_manifest(Project(project_dir), spec.name)
                           : spec.sources.credentials);
    fetcher.add_logins(logins_of_variables(spec));
    return fetcher.sources(spec.sources.addresses, project_dir, spec.manifest);
}

} // namespace lockstep
