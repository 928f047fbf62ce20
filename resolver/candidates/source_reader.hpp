#pragma once

#include "lockfiles/lock/lock.hpp"
#include "packages/sources.hpp"

#include <deque>

namespace lockstep {

/// What a URL or path leads to, judged by its text alone.
PackageKind kind_by_text(const std::string& url);

/// The members of a source package that say where it lies. `url` is empty for an index's sdist.
/// Throws Error for a `#subdirectory=` that leads out of the source.
LockedPackage source_at(const std::string& url, PackageKind kind, const std::string& source);

/// A source package, as far as it is known without running its code.
struct SourceRelease {
    /// Its identity and origin. The version is empty if only the code can tell it.
    LockedPackage package;
    std::optional<pypi::Metadata> metadata; ///< nothing if only the code can tell it
};

/// Names the source package that a solve asks about.
struct SourceQuery {
    /// The name, the kind and where it lies; for an index's sdist also the version.
    LockedPackage package;
    WheelIndex* index = nullptr; ///< with `file`, for an archive
    const pypi::IndexFile* file = nullptr;
    const LockedPackage* pin = nullptr; ///< the same place in the previous lock, if it still stands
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

/// Whether both are the same file, ref or folder of one project, whatever it holds by now.
bool is_same_place(const LockedPackage& a, const LockedPackage& b);

/// The part of a package's metadata that its entry in a lock holds.
pypi::Metadata recorded_metadata(const LockedPackage& package);

} // namespace lockstep
