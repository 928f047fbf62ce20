#pragma once

#include "lockfiles/lock/lock.hpp"
#include "packages/sources.hpp"

#include <deque>

namespace lockstep {

/// What a URL or path leads to, judged by its text alone.
PackageKind kind_by_text(const std::string& url);

/// What a source package holds, as far as that is known without running its code.
struct SourceRelease {
    PackageVersion version;                   ///< not known if only the code can tell it
    LockedPackage::Details details;           ///< which file, commit or folder it is
    std::optional<pypi::Metadata> metadata{}; ///< nothing if only the code can tell it
};

/// The file, ref or folder that a project's source code comes from, whatever it holds by now.
struct SourceLocation {
    PackageName name;
    PackageKind kind = PackageKind::sdist;
    SourceName source;
    std::optional<std::string> url{}; ///< nothing for an index's sdist
    std::string subdirectory{};
    std::string file{}; ///< only for an index's sdist

    /// Throws Error for a `#subdirectory=` that leads out of the source.
    static SourceLocation at(std::string_view project, const std::string& url, PackageKind kind,
                             std::string_view source);
    static SourceLocation of(const LockedPackage& package);

    /// The lock's entry for what was found here, without its requirements.
    LockedPackage entry(const SourceRelease& release) const;
    auto operator<=>(const SourceLocation&) const = default;
};

/// The first entry of these sections that comes from the location, or null.
const LockedPackage* entry_at(const SourceLocation& location,
                              const std::vector<const LockedTarget*>& sections);

/// Names the source package that a solve asks about.
struct SourceQuery {
    SourceLocation location;
    PackageVersion version{};    ///< known only for an index's sdist
    WheelIndex* index = nullptr; ///< with `file`, for an archive
    const pypi::IndexFile* file = nullptr;
    const LockedPackage* preference = nullptr; ///< the previous lock's entry for this location
};

/// What the resolver may ask about source packages. It never runs their code: a solve takes one
/// without metadata to need nothing, and lists it in `Solution::sources`.
class SourceReader {
public:
    virtual ~SourceReader() = default;

    /// What a requirement's URL or path leads to.
    virtual PackageKind kind_of(const std::string& url) { return kind_by_text(url); }
    /// The answer lives as long as the reader. Throws Error.
    virtual const SourceRelease& read(const SourceQuery& query) = 0;
};

/// Answers from what sections of locks record, for trial solves, which fetch no source code.
class RecordedSources final : public SourceReader {
public:
    explicit RecordedSources(std::vector<const LockedTarget*> targets = {})
        : targets_(std::move(targets)) {}

    const SourceRelease& read(const SourceQuery& query) override;

private:
    std::vector<const LockedTarget*> targets_;
    std::deque<SourceRelease> answers_;
};

/// A file as a lock holds it, with the hash and size only if the index lists them.
LockedFile locked_file(const pypi::IndexFile& file);

/// The same with the hash and size of `kept`, the file's entry in the previous lock or null, unless
/// the index now lists another hash.
std::optional<LockedFile> kept_file(const pypi::IndexFile& file, const LockedFile* kept);

LockedFile with_identity(LockedFile file, const FileIdentity& identity);

/// What the manifest declares, as the metadata of one release.
pypi::Metadata metadata_as_declared(const DeclaredMetadata& declared, const std::string& project,
                                    const pypi::Version& version);

/// The part of a package's metadata that its entry in a lock holds.
pypi::Metadata recorded_metadata(const LockedPackage& package);

} // namespace lockstep
