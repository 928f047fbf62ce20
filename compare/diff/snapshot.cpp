#include "compare/diff/snapshot.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "packages/conda/project_names.hpp"
#include "platforms/acceptance.hpp"

#include <algorithm>

namespace lockstep::diff {
namespace {

bool applies(const LockedRequirement& text, const LockedPackage& package,
             const Snapshot& side) try {
    const pypi::Marker marker = text.parse().marker;
    if (marker.empty() || !side.knows_platform || !side.target.python) {
        return marker.empty();
    }
    return marker.holds_with_any(marker_environment(side.target.spec.facts, *side.target.python),
                                 package.extras);
} catch (const Error&) {
    return false;
}

std::optional<Timestamp> latest_upload_of(const LockedTarget& target) {
    std::optional<Timestamp> latest;
    for (const LockedPackage& package : target.packages) {
        latest = std::max(latest, file_of(package).upload_time);
    }
    return latest;
}

} // namespace

std::optional<Timestamp> Snapshot::latest_upload() const {
    return latest_upload_of(target);
}

std::optional<Timestamp> Snapshot::latest_upload_in_lock() const {
    std::optional<Timestamp> latest = latest_upload();
    for (const LockedTarget& section : lock_targets()) {
        latest = std::max(latest, latest_upload_of(section));
    }
    return latest;
}

std::span<const LockedTarget> Snapshot::lock_targets() const {
    return lock ? lock->targets : std::span<const LockedTarget>();
}

std::vector<Snapshot> sides_of(Lock lock, const std::string& label) {
    const auto whole = std::make_shared<const Lock>(std::move(lock));
    return transformed(whole->targets, [&](const LockedTarget& target) {
        return Snapshot{.label = label, .target = target, .lock = whole};
    });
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

const LockedPackage* package_named(const LockedTarget& target, Ecosystem ecosystem,
                                   std::string_view name) {
    return first_where(target.packages, [&](const LockedPackage& one) {
        return one.name == name && one.ecosystem() == ecosystem;
    });
}

const LockedPackage* counterpart(const LockedTarget& target, const LockedPackage& package) {
    const LockedPackage* own = package_named(target, package.ecosystem(), package.name);
    if (own != nullptr || package.project() == nullptr) {
        return own;
    }
    return first_where(target.packages,
                       [&](const auto& one) { return one.installs(*package.project()); });
}

std::optional<PackageName> expected_project(const conda::Record& record) {
    const std::string project = conda::ProjectNames().project_of(record);
    return project.empty() ? std::nullopt : std::optional(PackageName::of_project(project));
}

void take_python(Snapshot& side, std::string_view version) {
    version = version.substr(0, version.find_first_not_of("0123456789."));
    if (version.ends_with('.')) {
        version.remove_suffix(1);
    }
    const auto parsed = pypi::Version::try_parse(version);
    if (parsed && parsed->release().size() >= 2 && parsed->release().size() <= 3 &&
        parsed->release()[0] < 10 && parsed->release()[1] < 100) {
        side.target.python = parsed;
    }
}

void take_platform(Snapshot& side, std::string_view words) {
    const auto has = [&](std::string_view word) {
        return words.find(word) != std::string_view::npos;
    };
    const bool is_intel = has("x86_64") || has("amd64") || words.ends_with("-64");
    const bool is_arm = has("aarch64") || has("arm64");
    std::optional<Platform> platform;
    if (has("linux") && !has("musl")) {
        platform = is_intel         ? std::optional(Platform::linux_64)
                   : is_arm         ? std::optional(Platform::linux_aarch64)
                   : has("ppc64le") ? std::optional(Platform::linux_ppc64le)
                                    : std::nullopt;
    } else if ((has("osx") || has("darwin")) && (is_intel || is_arm)) {
        platform = is_arm ? Platform::osx_arm64 : Platform::osx_64;
    } else if (has("win") && is_intel) {
        platform = Platform::win_64;
    }
    if (platform) {
        side.target.spec.facts.platform = *platform;
    }
    side.knows_platform = side.knows_platform || platform.has_value();
}

void finish_foreign(Snapshot& side) {
    auto& packages = side.target.packages;
    std::ranges::sort(packages, [](const auto& a, const auto& b) {
        return std::tuple(a.name, a.kind(), a.version.str()) <
               std::tuple(b.name, b.kind(), b.version.str());
    });
    for (LockedPackage& package : packages) {
        std::erase_if(package.requirements,
                      [&](const auto& text) { return !applies(text, package, side); });
    }
}

} // namespace lockstep::diff
