#include "project/target_sources.hpp"

#include "base/error.hpp"
#include "project/project.hpp"

namespace lockstep {
namespace {

std::vector<std::string> logins_in_manifest(const Project& project, const std::string& target) try {
    const Manifest manifest = project.read_manifest();
    const TargetSpec* spec = manifest.find(target);
    return spec == nullptr ? std::vector<std::string>() : spec->credentials;
} catch (const Error&) {
    return {};
}

} // namespace

PackageSources& target_sources(Fetcher& fetcher, const TargetSpec& spec,
                               const fs::path& project_dir) {
    fetcher.add_logins(spec.credentials.empty()
                           ? logins_in_manifest(Project(project_dir), spec.name)
                           : spec.credentials);
    return fetcher.sources(spec.sources, project_dir);
}

} // namespace lockstep
