#include "compare/diff/snapshot.hpp"

#include <algorithm>

namespace lockstep::diff {

std::optional<Timestamp> Snapshot::latest_upload() const {
    std::optional<Timestamp> latest;
    for (const LockedPackage& package : target.packages) {
        latest = std::max(latest, package.upload_time);
    }
    return latest;
}

const std::string& project_of(const LockedPackage& package) {
    return package.kind == PackageKind::conda ? package.provides : package.name;
}

const LockedPackage* counterpart(const LockedTarget& target, const LockedPackage& package) {
    const LockedPackage* twin = nullptr;
    for (const LockedPackage& other : target.packages) {
        if (other.name == package.name &&
            (other.kind == PackageKind::conda) == (package.kind == PackageKind::conda)) {
            return &other;
        }
        if (twin == nullptr && !project_of(package).empty() &&
            project_of(other) == project_of(package)) {
            twin = &other;
        }
    }
    return twin;
}

std::weak_ordering compare_versions(const LockedPackage& a, const LockedPackage& b) {
    if (a.kind != PackageKind::conda || b.kind != PackageKind::conda) {
        const auto first = pypi::Version::try_parse_lenient(a.version);
        const auto second = pypi::Version::try_parse_lenient(b.version);
        if (first && second) {
            return *first <=> *second;
        }
    }
    const auto first = conda::Version::try_parse(a.version);
    const auto second = conda::Version::try_parse(b.version);
    if (first && second) {
        return *first <=> *second;
    }
    return a.version <=> b.version;
}

} // namespace lockstep::diff
