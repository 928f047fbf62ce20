#pragma once

#include "base/error.hpp"
#include "install/plan/request.hpp"
#include "resolver/interface/source_reader.hpp"

#include <set>

namespace lockstep {

/// A source holds another project than the one that it was given for. The message is complete, so
/// no caller puts its own before it.
class WrongProject : public Error {
public:
    using Error::Error;
};

/// Throws Error unless metadata with this name and version may be the package's.
void check_identity(const LockedPackage& package, const std::string& name,
                    const std::optional<pypi::Version>& version);

/// "fast 1.0" for an index's sdist, else "`fast` from `./fast`".
std::string source_title(const LockedPackage& package);
/// Equal for two entries of the very same file, commit or folder, whichever source has it.
std::string content_key(const LockedPackage& package);
/// The same, but it tells sources apart.
std::string source_key(const LockedPackage& package);

/// The entry for a query, with the hash of its archive or the commit of its ref.
LockedPackage identify_source(const SourceQuery& query, Lfs lfs, const PackageSupply& supply);

/// Fetches and reads each of a target's source packages once.
class SourceCatalog final : public SourceReader {
public:
    SourceCatalog(const TargetSpec& spec, const PackageSupply& supply)
        : spec_(spec), supply_(supply) {}

    PackageKind kind_of(const std::string& url) override;
    const SourceRelease& read(const SourceQuery& query) override;

private:
    SourceRelease examine(const SourceQuery& query) const;

    const TargetSpec& spec_;
    const PackageSupply& supply_;
    /// By location, and the key of the query's preference.
    std::map<std::pair<SourceLocation, std::string>, SourceRelease> releases_;
};

/// The catalog's answers, with the metadata that backends have given for one solve.
class LearntSources final : public SourceReader {
public:
    explicit LearntSources(SourceReader& base) : base_(base) {}

    PackageKind kind_of(const std::string& url) override { return base_.kind_of(url); }
    const SourceRelease& read(const SourceQuery& query) override;

    /// Gives whether that is news. It ends the life of earlier answers about the package.
    bool learn(const LockedPackage& package, const pypi::Metadata& metadata);
    /// Has the solve bring in these projects, so that the package's backend can be run with them.
    /// Gives false if it was asked to before.
    bool suppose(const LockedPackage& package, const std::vector<std::string>& projects);

private:
    SourceReader& base_;
    std::map<std::string, SourceRelease> learnt_;
    std::set<std::string> supposed_;
};

} // namespace lockstep
