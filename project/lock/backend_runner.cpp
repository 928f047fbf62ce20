#include "project/lock/backend_runner.hpp"

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "install/build/backend.hpp"
#include "install/tree/system_python.hpp"
#include "lockfiles/target_choice.hpp"
#include "platforms/probe/host.hpp"
#include "project/lock/folder_metadata.hpp"

#include <fmt/format.h>

namespace lockstep {

std::string BackendRunner::obstacle(const LockedTarget& target) {
    const TargetSpec& spec = target.spec;
    if (supply_.no_build) {
        return "`--no-build` forbids running its code";
    }
    if (const std::string why = start_obstacle(spec, HostProbe(supply_.variables)); !why.empty()) {
        return fmt::format("this machine cannot run its code for target `{}` ({})", spec.name, why);
    }
    if (spec.interpreter == Interpreter::system && !supply_.system_python) {
        const LockedTarget bare{.spec = spec, .python = target.python};
        try {
            supply_.system_python = choose_system_python(
                bare,
                python_.empty() ? pythons_on_path(bare, supply_.variables) : std::vector{python_},
                supply_.variables);
        } catch (const Error&) {
            check_interrupt();
            return fmt::format("there is no Python {} on PATH to run its code", spec.python);
        }
    }
    return "";
}

void BackendRunner::check_can_read(const LockedTarget& target, const LockedPackage& package) {
    const std::string why = obstacle(target);
    if (why.empty()) {
        return;
    }
    throw Error(
        supply_.no_build ? ErrorCode::no_solution : ErrorCode::unsupported,
        fmt::format("what it needs in target `{}` cannot be known", target.spec.name),
        {"its metadata is not static, so only its code can tell", why},
        fmt::format("{}, or state its metadata in {}:\n{}\nversion = \"{}\"\nrequires = []   # "
                    "what it needs",
                    supply_.no_build ? "lock without `--no-build` and `LOCKSTEP_NO_BUILD`"
                                     : fmt::format("run `lockstep lock --target {}` on one of that "
                                                   "target's machines",
                                                   target.spec.name),
                    target.spec.manifest.name,
                    target.spec.manifest.heading(fmt::format("build.{}.metadata", package.name)),
                    package.version.is_known() ? package.version.str() : "VERSION"));
}

std::vector<pypi::Requirement> BackendRunner::requirements(const LockedTarget& target,
                                                           const LockedPackage& package) const try {
    auto requirements = dynamic_build_requirements(target, package, supply_);
    pypi::disarm_variables(requirements);
    return requirements;
} catch (const Error& error) {
    if (error.code() != ErrorCode::process ||
        package.source_build()->metadata_origin != MetadataOrigin::files) {
        throw;
    }
    throw error.with_hint(
        fmt::format("if it builds only on another machine, lock it with `--no-build`{}{}",
                    error.hint().empty() ? "" : "\n", error.hint()));
}

pypi::Metadata BackendRunner::metadata(const LockedTarget& target,
                                       const LockedPackage& package) const {
    pypi::Metadata metadata = pypi::Metadata::parse(prepared_metadata(target, package, supply_));
    pypi::disarm_variables(metadata.requires_dist);
    return metadata;
}

} // namespace lockstep
