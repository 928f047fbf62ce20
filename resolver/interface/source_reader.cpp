#include "resolver/interface/source_reader.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "packages/pypi/wheel_name.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

/// The `#subdirectory=` of an address, without the dots and slashes that say nothing.
std::string subdirectory_in(const std::string& url) {
    constexpr std::string_view key = "subdirectory=";
    std::vector<std::string> parts;
    const std::string_view fragment = UrlParts::of(url).fragment;
    for (const std::string_view field : split(fragment.substr(fragment.empty() ? 0 : 1), '&')) {
        const std::string path =
            field.starts_with(key) ? percent_decode(field.substr(key.size())) : "";
        for (const std::string_view part : split(path, '/')) {
            if (part == ".." || part.find('\\') != std::string_view::npos ||
                printable(part) != part) {
                throw Error(ErrorCode::invalid_input,
                            fmt::format("the subdirectory `{}` does not lie within `{}`",
                                        printable(path),
                                        without_credentials(without_fragment(url))));
            }
            if (!part.empty() && part != ".") {
                parts.emplace_back(part);
            }
        }
    }
    return join(parts, "/");
}

} // namespace

SourceLocation SourceLocation::at(std::string_view project, const std::string& url,
                                  PackageKind kind, std::string_view source) {
    // An archive's fragment stays, since it may hold its hash.
    return {PackageName::of_project(project), kind, SourceName(source),
            without_credentials(kind == PackageKind::sdist ? url : without_fragment(url)),
            subdirectory_in(url)};
}

SourceLocation SourceLocation::of(const LockedPackage& package) {
    return {package.name,
            package.kind(),
            package.source,
            package.url,
            package.is_source() ? package.source_build()->subdirectory : "",
            package.url || package.file() == nullptr ? "" : package.file()->name};
}

LockedPackage SourceLocation::entry(const SourceRelease& release) const {
    LockedPackage package{.name = name,
                          .version = release.version,
                          .source = source,
                          .url = url,
                          .details = release.details};
    package.source_build()->subdirectory = subdirectory;
    return package;
}

PackageKind kind_by_text(const std::string& url) {
    if (url.starts_with("git+")) {
        return PackageKind::git;
    }
    const std::string_view path = std::string_view(url).substr(0, url.find_first_of("#?"));
    if (!pypi::sdist_ending(path).empty()) {
        return PackageKind::sdist;
    }
    if (path.ends_with(".whl")) {
        return PackageKind::wheel;
    }
    return is_url(url) && !url.starts_with("file:") ? PackageKind::sdist : PackageKind::path;
}

const LockedPackage* entry_at(const SourceLocation& location,
                              const std::vector<const LockedTarget*>& sections) {
    for (const LockedTarget* section : sections) {
        for (const LockedPackage& package : section->packages) {
            if (package.name == location.name && SourceLocation::of(package) == location) {
                return &package;
            }
        }
    }
    return nullptr;
}

const SourceRelease& RecordedSources::read(const SourceQuery& query) {
    if (const LockedPackage* package = entry_at(query.location, targets_)) {
        return answers_.emplace_back(
            SourceRelease{package->version, package->details, recorded_metadata(*package)});
    }
    return answers_.emplace_back(SourceRelease{
        query.version, query.file != nullptr ? LockedSdist{locked_file(*query.file)}
                                             : LockedPackage::blank(query.location.kind)});
}

LockedFile locked_file(const pypi::IndexFile& file) {
    return {file.filename, file.sha256, file.size.value_or(0), file.upload_time, file.yanked};
}

std::optional<LockedFile> kept_file(const pypi::IndexFile& file, const LockedFile* kept) {
    if (kept == nullptr || (file.sha256 && file.sha256 != kept->sha256)) {
        return std::nullopt;
    }
    return LockedFile{file.filename, kept->sha256, kept->size, file.upload_time, file.yanked};
}

LockedFile with_identity(LockedFile file, const FileIdentity& identity) {
    file.sha256 = identity.sha256;
    file.size = identity.size;
    return file;
}

pypi::Metadata metadata_as_declared(const DeclaredMetadata& declared, const std::string& project,
                                    const pypi::Version& version) {
    pypi::Metadata metadata{.name = project,
                            .version = version,
                            .requires_python = pypi::SpecifierSet::parse(declared.requires_python),
                            .requires_dist = declared.requirements};
    for (const pypi::Requirement& requirement : declared.requirements) {
        append_all(metadata.provides_extra, requirement.marker.extras());
    }
    std::ranges::sort(metadata.provides_extra);
    return metadata;
}

pypi::Metadata recorded_metadata(const LockedPackage& package) {
    return {.name = package.name,
            .version = package.version.pep440().value_or(pypi::Version()),
            .requires_python = package.requires_python.parse(),
            .requires_dist = transformed(package.requirements, &LockedRequirement::parse),
            .provides_extra = package.extras};
}

} // namespace lockstep
