#include "project/source/naming.hpp"

#include "base/interrupt.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "install/build/source_tree.hpp"
#include "lockfiles/target_choice.hpp"
#include "packages/pypi/name.hpp"
#include "packages/pypi/wheel_name.hpp"
#include "platforms/probe/host.hpp"
#include "project/source/catalog.hpp"
#include "project/source/folder_metadata.hpp"
#include "project/source/source_locking.hpp"
#include "project/target_sources.hpp"

#include <fmt/format.h>

namespace lockstep {
namespace {

/// What the last part of an address suggests: `fast` for `fast-1.0.tar.gz` or `fast.git@main`.
std::string likely_name(const LockedPackage& package, PackageSources& sources) {
    const std::string url = package.url.value_or("");
    std::string path = package.kind() == PackageKind::path
                           ? file_url_path(sources.locate(url)).string()
                           : url.substr(0, url.find_first_of("#?"));
    if (const auto at = path.rfind('@'); package.kind() == PackageKind::git &&
                                         at != std::string::npos &&
                                         at > path.find('/', path.find("://") + 3)) {
        path.resize(at);
    }
    path += "/" + package.source_build()->subdirectory;
    path.resize(path.find_last_not_of('/') + 1);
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
        try {
            check_installable(spec, HostProbe(variables));
            return spec;
        } catch (const Error&) {
            check_interrupt();
        }
    }
    return manifest.targets.front();
}

std::string name_in_files(LockedPackage package, const std::string& url,
                          const PackageSupply& supply) {
    if (package.kind() == PackageKind::git) {
        pin_git_source(package, supply);
    } else if (package.kind() == PackageKind::sdist) {
        WheelIndex& index = supply.sources.direct(url);
        const pypi::IndexFile& file = index.files(package.name).front();
        const FileIdentity identity = index.identity(file);
        *package.file() = {file.filename, identity.sha256, identity.size};
    }
    return read_static_metadata(source_folder(package, supply),
                                package.kind() == PackageKind::sdist)
        .name;
}

/// Locks the source under a guessed name, which its backend then confirms or corrects.
std::string name_from_backend(const std::string& guess, const std::string& url, TargetSpec spec,
                              const BuildHost& host, const PackageSupply& supply) {
    std::erase_if(spec.requests.pypi, [&](const auto& request) { return request.name == guess; });
    spec.requests.pypi.push_back({.name = guess, .url = url});
    try {
        lock_target({.spec = spec}, supply.sources, host, supply.reporter);
    } catch (const WrongProject& wrong) {
        if (wrong.claimed() != guess) {
            throw;
        }
        return wrong.actual();
    }
    return guess;
}

} // namespace

std::string project_name_at(const std::string& url, const Project& project,
                            const Manifest& manifest, const BuildHost& host, Fetcher& fetcher,
                            Reporter& reporter) {
    const TargetSpec& spec = runnable_target(manifest, host.variables);
    fetcher.add_logins({url});
    PackageSources& sources = target_sources(fetcher, spec, project.directory());
    const PackageSupply supply = locking_supply(host, sources, reporter);
    const PackageKind kind = SourceCatalog(spec, supply).kind_of(url);
    if (kind == PackageKind::wheel) {
        return pypi::WheelName::parse(sources.direct(url).files("").front().filename).name;
    }
    LockedPackage package = source_at(url, kind, sources.source_of(url));
    package.name = PackageName::of_project(likely_name(package, sources));
    const std::string name = name_in_files(package, url, supply);
    return name.empty() ? name_from_backend(package.name, url, spec, host, supply) : name;
}

} // namespace lockstep
