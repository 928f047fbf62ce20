#include "project/sync_changes.hpp"

#include "project/locked_fields.hpp"
#include <map>

namespace lockstep {

std::vector<InstalledChange> installed_changes(const std::optional<LockedTarget>& before,
                                               const LockedTarget& after) {
    // A conda package and a wheel may share a name without being the same thing.
    std::map<std::pair<std::string, PackageKind>, InstalledChange> pairs;
    if (before) {
        for (const LockedPackage& package : before->packages) {
            pairs[{package.name, package.kind()}].before = &package;
        }
    }
    for (const LockedPackage& package : after.packages) {
        pairs[{package.name, package.kind()}].after = &package;
    }
    std::vector<InstalledChange> changes;
    for (const auto& [key, pair] : pairs) {
        if (pair.before == nullptr || pair.after == nullptr ||
            file_or_blank(*pair.before).sha256 != file_or_blank(*pair.after).sha256) {
            changes.push_back(pair);
        }
    }
    return changes;
}

} // namespace lockstep
