#include "project/lock/naming.hpp"

#include "base/text.hpp"
#include "base/url.hpp"
#include "install/build/source_tree.hpp"
#include "lockfiles/target_choice.hpp"
#include "packages/pypi/name.hpp"
#include "packages/pypi/wheel_name.hpp"
#include "platforms/probe/host.hpp"
#include "project/lock/folder_metadata.hpp"
#include "project/lock/source_catalog.hpp"
#include "project/lock/target_locker.hpp"

#include <fmt/format.h>

namespace lockstep {
namespace {

/// What the last part of an address suggests: `fast` for `fast-1.0.tar.gz` or `fast.git@main`.
std::string likely_name(const SourceLocation& location, PackageSources& sources) {
    const std::string url = location.url.value_or("");
    std::string path = location.kind == PackageKind::path ? sources.locate(url).file_path().string()
                                                          : url.substr(0, url.find_first_of("#?"));
    if (location.kind == PackageKind::git) {
        path.resize(split_revision(path).first.size());
    }
    path += "/" + location.subdirectory;
    path.resize(without_final_slashes(path).size());
    std::string name = path.substr(path.rfind('/') + 1);
    for (std::size_t i = 0; i < name.size(); ++i) {
        if (name[i] == '.' || (name[i] == '-' && is_digit(name[i + 1]))) {
            name.resize(i);
        }
    }
    return pypi::is_valid_name(name) ? pypi::normalize_name(name) : "project";
}

const TargetSpec& runnable_target(const Manifest& manifest, const Variables& variables) {
    for (const TargetSpec& spec : manifest.targets) {
        if (start_obstacle(spec, HostProbe(variables)).empty()) {
            return spec;
        }
    }
    return manifest.targets.front();
}

} // namespace

std::string project_name_at(const std::string& url, const Project& project,
                            const Manifest& manifest, const Session& session) {
    const TargetSpec& spec = runnable_target(manifest, session.variables);
    session.fetcher().add_logins({url});
    PackageSources& sources = session.sources(spec, project.directory());
    const PackageSupply supply = session.supply(sources);
    const PackageKind kind = SourceCatalog(spec, supply).kind_of(url);
    if (kind == PackageKind::wheel) {
        return pypi::WheelName::parse(sources.direct(url).files("").front().filename).name;
    }
    SourceQuery query{SourceLocation::at("", url, kind, sources.source_of(url))};
    const std::string likely = likely_name(query.location, sources);
    query.location.name = PackageName::of_project(likely);
    if (kind == PackageKind::sdist) {
        query.index = &sources.direct(url);
        query.file = &query.index->files(likely).front();
    }
    const fs::path folder = source_folder(identify_source(query, Lfs::pointers, supply), supply);
    if (std::string name = read_static_metadata(folder, kind == PackageKind::sdist).name;
        !name.empty()) {
        return name;
    }
    ResolveRequest request{.spec = spec};
    auto& wanted = request.spec.requests.pypi;
    std::erase_if(wanted, [&](const pypi::Requirement& each) { return each.name == likely; });
    wanted.push_back({.name = likely, .url = url});
    return name_from_backend(likely, request, sources, session);
}

} // namespace lockstep
