#include "install/tree/poplar.hpp"

#include "base/error.hpp"
#include "base/io/listing.hpp"
#include "base/lists.hpp"
#include "base/url.hpp"
#include "packages/sources.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

/// Empty unless the folder is an SDK.
std::vector<fs::path> enabling_scripts(const fs::path& sdk) {
    if (leads_to_file(sdk / "enable")) {
        return {sdk / "enable"};
    }
    std::vector<fs::path> scripts;
    for (const char* part : {"poplar-", "popart-"}) {
        for (const std::string& name : names_in(sdk)) {
            if (name.starts_with(part) && leads_to_file(sdk / name / "enable.sh")) {
                scripts.push_back(sdk / name / "enable.sh");
            }
        }
    }
    return scripts;
}

/// The find-links location of a wheel, as written; empty unless it is on this machine.
std::string local_origin(const LockedPackage& wheel) {
    if (!wheel.source.str().starts_with(find_links_prefix)) {
        return {};
    }
    const std::string location = wheel.source.str().substr(find_links_prefix.size());
    const std::string path(holds_url(location) ? without_file_scheme(location) : location);
    return holds_url(path) ? "" : path;
}

std::vector<fs::path> places_to_look(const LockedPackage& wheel, const fs::path& project_dir,
                                     const Variables& variables, std::vector<std::string>& faults) {
    std::vector<fs::path> places;
    if (const std::string named = variable(variables, "POPLAR_SDK"); !named.empty()) {
        add_once(places, project_dir / named);
    }
    if (const std::string origin = local_origin(wheel); !origin.empty()) {
        try {
            add_once(places, project_dir / expand_variables(origin, variables));
        } catch (const Error& unset) {
            faults.emplace_back(unset.what());
        }
    }
    if (const fs::path enabled = variable(variables, "POPLAR_SDK_ENABLED"); !enabled.empty()) {
        add_once(places, enabled.parent_path());
    }
    return places;
}

/// Why an SDK is not the one that a wheel came from; empty if it is.
std::string mismatch(const fs::path& sdk, const LockedFile& wheel) {
    if (!leads_to_file(sdk / wheel.name)) {
        return fmt::format("`{}` is another SDK: it has no `{}`", sdk.string(), wheel.name);
    }
    const Sha256 found = Sha256::of_file(sdk / wheel.name);
    return found == wheel.hash()
               ? ""
               : fmt::format("`{}` has SHA-256 {}, but the lock has {}",
                             (sdk / wheel.name).string(), found.hex(), wheel.hash().hex());
}

} // namespace

std::vector<fs::path> poplar_scripts(const LockedTarget& target, const fs::path& project_dir,
                                     const Variables& variables, Reporter& reporter) {
    const auto wheel = std::ranges::find(target.packages, PackageName::of_project("poptorch"),
                                         &LockedPackage::name);
    if (wheel == target.packages.end() || wheel->kind() != PackageKind::wheel) {
        return {};
    }
    std::vector<std::string> faults;
    bool saw_another = false;
    for (const fs::path& place : places_to_look(*wheel, project_dir, variables, faults)) {
        std::vector<fs::path> scripts = enabling_scripts(place);
        const std::string fault =
            scripts.empty() ? fmt::format("`{}` is not an unpacked SDK: it has no `enable` script",
                                          place.string())
                            : mismatch(place, *wheel->file());
        if (fault.empty()) {
            return scripts;
        }
        saw_another = saw_another || !scripts.empty();
        faults.push_back(fault);
    }
    const std::string summary =
        fmt::format("cannot find the Poplar SDK that poptorch {} was locked from", wheel->version);
    const std::string hint =
        fmt::format("set `POPLAR_SDK` to the unpacked SDK that holds `{}`", wheel->file()->name);
    if (!saw_another && local_origin(*wheel).empty()) {
        // The wheel came from a server, so the user may be providing Poplar in some other way.
        reporter.warning(summary, hint);
        return {};
    }
    throw Error(saw_another ? ErrorCode::hash_mismatch : ErrorCode::not_found, summary, faults,
                hint);
}

} // namespace lockstep
