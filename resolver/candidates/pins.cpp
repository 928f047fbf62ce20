#include "resolver/candidates/pins.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::resolver {
namespace {

/// Whether the pin has hashes of this kind, and this is none of them.
bool contradicts(const Pin& pin, const std::string& kind, const std::string& digits) {
    const auto is_of_kind = [&](const std::string& hash) { return hash.starts_with(kind); };
    return !digits.empty() && std::ranges::any_of(pin.hashes, is_of_kind) &&
           !contains(pin.hashes, kind + digits);
}

/// As `==` does, a pin without a local part admits any.
bool pin_admits(const Pin& pin, const pypi::Version& version) {
    const auto pinned = pypi::Version::try_parse(pin.version);
    return pinned && (*pinned == version || *pinned == version.without_local());
}

std::string pinned_elsewhere(const TargetSpec& spec, std::string_view table,
                             const std::string& name, const Pin& pin) {
    return fmt::format("`{}` in {} holds `{}` at {}{}{}", spec.manifest.heading(table),
                       spec.manifest.name, name, pin.version, pin.build.empty() ? "" : ", build ",
                       pin.build);
}

std::string other_hash(const TargetSpec& spec, std::string_view table, const std::string& file) {
    return fmt::format("the hash of `{}` is none of those under `{}` in {}", file,
                       spec.manifest.heading(table), spec.manifest.name);
}

} // namespace

std::string object_by_pins(const TargetSpec& spec, const conda::Record& record,
                           const std::vector<std::string>& projects) {
    if (const Pin* pin = find_in(spec.policy.conda_pins, record.name)) {
        if (std::is_neq(conda::Version::parse(pin->version) <=> record.version) ||
            (!pin->build.empty() && pin->build != record.build)) {
            return pinned_elsewhere(spec, "conda-pins", record.name, *pin);
        }
        const bool differs =
            contradicts(*pin, "sha256:", record.sha256 ? record.sha256->hex() : "") ||
            contradicts(*pin, "md5:", to_lower(record.md5));
        return differs ? other_hash(spec, "conda-pins", record.filename) : "";
    }
    for (const std::string& project : projects) {
        const Pin* pin = find_in(spec.policy.pypi_pins, project);
        if (pin == nullptr) {
            continue;
        }
        if (!pin->hashes.empty()) {
            return fmt::format("`{}` in {} holds `{}` to an index's files",
                               spec.manifest.heading("pypi-pins"), spec.manifest.name, project);
        }
        const auto version = pypi::Version::try_parse(record.version.str());
        if (!version || !pin_admits(*pin, *version)) {
            return pinned_elsewhere(spec, "pypi-pins", project, *pin);
        }
    }
    return "";
}

std::string object_by_pins(const TargetSpec& spec, const std::string& project,
                           const pypi::Version& version, const pypi::IndexFile& file) {
    const Pin* pin = find_in(spec.policy.pypi_pins, project);
    if (pin == nullptr) {
        return "";
    }
    if (!pin_admits(*pin, version)) {
        return pinned_elsewhere(spec, "pypi-pins", project, *pin);
    }
    const bool differs = file.sha256 && contradicts(*pin, "sha256:", file.sha256->hex());
    return differs ? other_hash(spec, "pypi-pins", file.filename) : "";
}

bool is_pinned_release(const TargetSpec& spec, const std::string& project,
                       const pypi::Version& version) {
    const Pin* pin = find_in(spec.policy.pypi_pins, project);
    return pin != nullptr && pin_admits(*pin, version);
}

void check_pinned_hashes(const LockedTarget& target) {
    for (const LockedPackage& package : target.packages) {
        const bool is_conda = package.is_conda();
        const Pin* pin =
            find_in(is_conda ? target.spec.policy.conda_pins : target.spec.policy.pypi_pins,
                    package.name.str());
        const LockedFile* file = package.git() == nullptr ? package.file() : nullptr;
        if (pin != nullptr && file != nullptr && file->sha256 &&
            contradicts(*pin, "sha256:", file->sha256->hex())) {
            throw Error(
                ErrorCode::hash_mismatch,
                other_hash(target.spec, is_conda ? "conda-pins" : "pypi-pins", file->name),
                {"its SHA-256 is " + file->sha256->hex()},
                fmt::format("if you trust this file, remove the pin of `{}`", package.name));
        }
    }
}

} // namespace lockstep::resolver
