#include "project/lock/source_catalog.hpp"

#include "base/interrupt.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "install/build/source_tree.hpp"
#include "packages/pypi/wheel_name.hpp"
#include "project/lock/folder_metadata.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

/// The index's copy of an sdist's PKG-INFO (PEP 658), which spares its download.
std::optional<pypi::Metadata> published_pkg_info(const SourceQuery& query) {
    if (query.file == nullptr || !query.file->has_metadata) {
        return std::nullopt;
    }
    try {
        const pypi::Metadata& metadata = query.index->metadata(*query.file);
        return is_binding(metadata) ? std::optional(metadata) : std::nullopt;
    } catch (const Error& error) {
        if (error.code() != ErrorCode::invalid_source) {
            throw;
        }
        return std::nullopt;
    }
}

pypi::Metadata declared_metadata(const LockedPackage& package, const DeclaredMetadata& declared,
                                 const ManifestFile& manifest, const PackageSupply& supply) {
    std::optional<pypi::Version> version =
        package.file() != nullptr ? pypi::sdist_version(package.file()->name, package.name)
                                  : std::nullopt;
    if (package.url && !declared.version.empty()) {
        version = pypi::Version::parse(declared.version);
    } else if (!version) {
        version = read_static_metadata(source_folder(package, supply),
                                       package.kind() == PackageKind::sdist)
                      .version;
    }
    if (!version) {
        throw Error(ErrorCode::invalid_input,
                    fmt::format("neither its files nor {} tell its version", manifest.name), {},
                    fmt::format("add `version = \"...\"` to `{}`",
                                manifest.heading("build." + package.name.str() + ".metadata")));
    }
    return metadata_as_declared(declared, package.name, *version);
}

/// With a `version`, the manifest speaks for only that one of an index's releases.
bool speaks_for(const DeclaredMetadata& declared, const LockedPackage& package) {
    return package.url || declared.version.empty() ||
           package.version.pep440() == pypi::Version::try_parse_lenient(declared.version);
}

std::string source_title(const SourceLocation& location, const PackageVersion& version) {
    return location.url ? fmt::format("`{}` from `{}`", location.name, *location.url)
                        : fmt::format("{} {}", location.name, version);
}

} // namespace

void check_identity(const LockedPackage& package, const std::string& name,
                    const std::optional<pypi::Version>& version) {
    if (!name.empty() && name != package.name) {
        throw WrongProject(package.url ? ErrorCode::invalid_input : ErrorCode::invalid_source,
                           fmt::format("cannot lock {}", source_title(package)),
                           {fmt::format("its metadata says that it is `{}`", printable(name))},
                           package.url ? "correct the name before the `@`"
                                       : "tell its publisher, or ask for another version");
    }
    // The local part may differ: a build adds it to say what it was built with.
    if (const auto listed = package.version.pep440();
        !package.url && version && listed && version->without_local() != listed->without_local()) {
        throw Error(
            ErrorCode::invalid_source,
            fmt::format("the metadata of `{}` says that it is version {}", package.file()->name,
                        version->str()),
            {},
            fmt::format("tell its publisher, or leave it out with `lockstep add \"{}!={}\"`",
                        package.name, package.version));
    }
}

std::string source_title(const LockedPackage& package) {
    return source_title(SourceLocation::of(package), package.version);
}

std::string source_key(const LockedPackage& package) {
    return fmt::format("{}\n{}", package.source, content_key(package));
}

std::string content_key(const LockedPackage& package) {
    const LockedFile* file = package.file();
    const SourceBuild* build = package.source_build();
    const auto& digest = file != nullptr ? file->sha256 : package.folder()->metadata_digest;
    return fmt::format("{}\n{}\n{}\n{}\n{}\n{}\n{}", package.name, to_string(package.kind()),
                       file != nullptr ? file->name : "", package.url.value_or(""),
                       build != nullptr ? build->subdirectory : "",
                       package.git() != nullptr ? package.git()->commit : "",
                       digest ? digest->hex() : "");
}

PackageKind SourceCatalog::kind_of(const std::string& url) {
    if (url.starts_with("hg+") || url.starts_with("svn+") || url.starts_with("bzr+")) {
        throw Error(ErrorCode::unsupported,
                    fmt::format("cannot lock `{}`", without_credentials(url)),
                    {"git is the only version control system that lockstep reads"},
                    "check it out yourself, and give the folder's path after the `@`");
    }
    if (const PackageKind kind = kind_by_text(url); kind != PackageKind::path) {
        return kind;
    }
    // A variable may stand for a whole address.
    const Url located = supply_.sources.locate(url);
    const PackageKind kind = kind_by_text(located.reveal());
    if (kind == PackageKind::path && !leads_to_folder(located.file_path())) {
        throw Error(ErrorCode::not_found, fmt::format("there is no folder `{}`", url),
                    {fmt::format("it would be `{}`", located.file_path().string())},
                    "give a project's folder, a source archive or a wheel; a relative path starts "
                    "at " +
                        spec_.manifest.name);
    }
    return kind;
}

const SourceRelease& SourceCatalog::read(const SourceQuery& query) {
    const std::pair key(query.location,
                        query.preference != nullptr ? source_key(*query.preference) : "");
    if (const auto known = releases_.find(key); known != releases_.end()) {
        return known->second;
    }
    try {
        return releases_.emplace(key, examine(query)).first->second;
    } catch (const WrongProject&) {
        throw;
    } catch (const Error& error) {
        check_interrupt();
        throw error.within(
            fmt::format("cannot lock {}", source_title(query.location, query.version)));
    }
}

LockedPackage identify_source(const SourceQuery& query, Lfs lfs, const PackageSupply& supply) {
    LockedPackage package =
        query.location.entry({query.version, LockedPackage::blank(query.location.kind)});
    const LockedPackage* locked = query.preference;
    if (LockedGit* git = package.git()) {
        if (locked != nullptr) {
            git->commit = locked->git()->commit;
            git->file = locked->git()->file;
        }
        pin_git_source(package, lfs == Lfs::fetch, supply);
    } else if (query.file != nullptr) {
        const auto kept = kept_file(*query.file, locked != nullptr ? locked->file() : nullptr);
        *package.file() =
            kept ? *kept
                 : with_identity(locked_file(*query.file), query.index->identity(*query.file));
    }
    return package;
}

SourceRelease SourceCatalog::examine(const SourceQuery& query) const {
    LockedPackage package =
        identify_source(query, spec_.build_of(query.location.name).lfs, supply_);
    if (LockedFolder* folder = package.folder()) {
        folder->metadata_digest = metadata_digest_of(package, source_folder(package, supply_));
    }
    StaticMetadata found;
    if (const auto& declared = spec_.build_of(package.name).metadata;
        declared && speaks_for(*declared, package)) {
        found.metadata = declared_metadata(package, *declared, spec_.manifest, supply_);
        found.version = found.metadata->version;
        package.source_build()->metadata_origin = MetadataOrigin::manifest;
    } else if (const auto published = published_pkg_info(query)) {
        found = {published->name, published->version, published};
    } else {
        found = read_static_metadata(source_folder(package, supply_),
                                     package.kind() == PackageKind::sdist);
        if (auto own = found.version ? metadata_of_own_project(
                                           package, source_folder(package, supply_), *found.version)
                                     : std::nullopt) {
            found.metadata = std::move(own);
        }
    }
    check_identity(package, found.name, found.version);
    if (!package.version.is_known() && found.version) {
        package.version = *found.version;
    }
    if (!found.metadata || !package.version.is_known()) {
        found.metadata.reset();
        package.source_build()->metadata_origin = MetadataOrigin::backend;
    }
    return {std::move(package.version), std::move(package.details), std::move(found.metadata)};
}

const SourceRelease& LearntSources::read(const SourceQuery& query) {
    const SourceRelease& release = base_.read(query);
    const auto known = learnt_.find(source_key(query.location.entry(release)));
    return known != learnt_.end() ? known->second : release;
}

bool LearntSources::learn(const LockedPackage& package, const pypi::Metadata& metadata) {
    SourceRelease& release = learnt_[source_key(package)];
    const PackageVersion version = package.url ? metadata.version : package.version;
    if (release.metadata && metadata_text(*release.metadata) == metadata_text(metadata) &&
        release.version == version) {
        return false;
    }
    release = {version, package.details, metadata};
    return true;
}

bool LearntSources::suppose(const LockedPackage& package,
                            const std::vector<std::string>& projects) {
    if (!supposed_.insert(source_key(package)).second) {
        return false;
    }
    pypi::Metadata metadata;
    for (const std::string& project : projects) {
        metadata.requires_dist.push_back({.name = project});
    }
    learnt_[source_key(package)] = {package.version, package.details, std::move(metadata)};
    return true;
}

} // namespace lockstep
