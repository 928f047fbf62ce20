#include "resolver/candidates/source_reader.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "packages/pypi/wheel_name.hpp"

#include <algorithm>
#include <array>
#include <fmt/format.h>

namespace lockstep {
namespace {

/// The `#subdirectory=` of an address, without the dots and slashes that say nothing.
std::string subdirectory_in(const std::string& url) {
    constexpr std::string_view key = "subdirectory=";
    std::vector<std::string> parts;
    const auto fragment = std::string_view(url).substr(std::min(url.find('#'), url.size()));
    for (const std::string_view field : split(fragment.substr(fragment.empty() ? 0 : 1), '&')) {
        const std::string path =
            field.starts_with(key) ? percent_decode(field.substr(key.size())) : "";
        for (const std::string_view part : split(path, '/')) {
            if (part == ".." || part.find('\\') != std::string_view::npos ||
                printable(part) != part) {
                throw Error(ErrorCode::invalid_input,
                            fmt::format("the subdirectory `{}` does not lie within `{}`",
                                        printable(path),
                                        without_credentials(url.substr(0, url.find('#')))));
            }
            if (!part.empty() && part != ".") {
                parts.emplace_back(part);
            }
        }
    }
    return join(parts, "/");
}

} // namespace

LockedPackage source_at(const std::string& url, PackageKind kind, const std::string& source) {
    LockedPackage package{.source = SourceName(source), .details = LockedPackage::blank(kind)};
    if (!url.empty()) {
        // An archive's fragment stays, since it may hold its hash.
        package.url =
            without_credentials(kind == PackageKind::sdist ? url : url.substr(0, url.find('#')));
    }
    package.source_build()->subdirectory = subdirectory_in(url);
    return package;
}

PackageKind kind_by_text(const std::string& url) {
    if (url.starts_with("git+")) {
        return PackageKind::git;
    }
    const std::string_view path = std::string_view(url).substr(0, url.find_first_of("#?"));
    constexpr std::array archives{".tar.gz", ".zip", ".tar.bz2", ".tar.xz", ".tar.zst",
                                  ".tgz",    ".tbz", ".txz",     ".tar"};
    if (std::any_of(archives.begin(), archives.end(),
                    [&](const char* ending) { return path.ends_with(ending); })) {
        return PackageKind::sdist;
    }
    if (path.ends_with(".whl")) {
        return PackageKind::wheel;
    }
    return is_url(url) && !url.starts_with("file:") ? PackageKind::sdist : PackageKind::path;
}

const SourceRelease& RecordedSources::read(const SourceQuery& query) {
    for (const LockedTarget* target : targets_) {
        for (const LockedPackage& package : target->packages) {
            if (is_same_place(package, query.package)) {
                return answers_.emplace_back(SourceRelease{package, recorded_metadata(package)});
            }
        }
    }
    SourceRelease& release = answers_.emplace_back(SourceRelease{query.package});
    if (query.file != nullptr) {
        release.package.file()->sha256 = query.file->sha256;
        release.package.file()->size = query.file->size.value_or(0);
    }
    return release;
}

bool is_same_place(const LockedPackage& a, const LockedPackage& b) {
    return a.kind() == b.kind() && a.is_source() &&
           std::tie(a.name, a.source, a.url, a.source_build()->subdirectory) ==
               std::tie(b.name, b.source, b.url, b.source_build()->subdirectory) &&
           (a.url || a.file()->name == b.file()->name);
}

pypi::Metadata recorded_metadata(const LockedPackage& package) {
    pypi::Metadata metadata{.name = package.name,
                            .version = package.version.pep440().value_or(pypi::Version()),
                            .requires_python = package.requires_python.parse(),
                            .provides_extra = package.extras};
    for (const LockedRequirement& requirement : package.requirements) {
        metadata.requires_dist.push_back(requirement.parse());
    }
    return metadata;
}

} // namespace lockstep
