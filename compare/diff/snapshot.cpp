#include "compare/diff/snapshot.hpp"

#include <algorithm>

namespace lockstep::diff {

std::optional<Timestamp> Snapshot::latest_upload() const {
    std::optional<Timestamp> latest;
    for (const LockedPackage& package : target.packages) {
        latest = std::max(latest, file_of(package).upload_time);
    }
    return latest;
}

const LockedFile& file_of(const LockedPackage& package) {
    static const LockedFile unknown;
    return package.file() != nullptr ? *package.file() : unknown;
}

const LockedConda& conda_of(const LockedPackage& package) {
    static const LockedConda unknown;
    return package.is_conda() ? *package.conda() : unknown;
}

std::string_view commit_of(const LockedPackage& package) {
    return package.git() != nullptr ? package.git()->commit : std::string_view();
}

LockedPackage::Details wheel_or_sdist(LockedFile file) {
    if (file.name.ends_with(".whl")) {
        return LockedWheel{std::move(file)};
    }
    return LockedSdist{std::move(file)};
}

const LockedPackage* counterpart(const LockedTarget& target, const LockedPackage& package) {
    const LockedPackage* twin = nullptr;
    for (const LockedPackage& other : target.packages) {
        if (other.name == package.name && other.ecosystem() == package.ecosystem()) {
            return &other;
        }
        if (twin == nullptr && package.project() != nullptr && other.installs(*package.project())) {
            twin = &other;
        }
    }
    return twin;
}

} // namespace lockstep::diff
