#include "cli/lock_view.hpp"

#include "base/text.hpp"
#include "lockfiles/lock/graph.hpp"
#include "lockfiles/spec/freshness.hpp"
#include "lockfiles/target_choice.hpp"
#include "project/locking.hpp"

#include "platforms/probe/host.hpp"
#include <fmt/format.h>

namespace lockstep::cli {
namespace {

void warn_if_stale(Invocation& invocation, const Project& project, const LockedTarget& locked) {
    Console& console = invocation.console();
    try {
        const Manifest manifest = project.read_manifest();
        const TargetSpec* wanted = manifest.find(locked.spec.name);
        auto changes = wanted == nullptr ? std::vector<std::string>{"the target was removed"}
                                         : spec_changes(locked.spec, *wanted);
        const auto more =
            folder_changes(project, locked, [&]() -> Fetcher& { return invocation.fetcher(); });
        changes.insert(changes.end(), more.begin(), more.end());
        if (!changes.empty()) {
            console.warning("the lock is out of date: " + list_in_words(changes),
                            "run `lockstep lock`");
        }
    } catch (const Error& failure) {
        console.detail(fmt::format("not comparing with the manifest: {}", failure.what()));
    }
}

TargetChoice choose_section(Invocation& invocation, const Lock& lock) {
    const auto specs = specs_of(lock);
    if (specs.size() == 1 && invocation.target().empty()) {
        return {specs.front()->name, ""};
    }
    try {
        return choose_target(specs, invocation.target(), HostProbe(invocation.variables));
    } catch (const Error& failure) {
        if (failure.code() != ErrorCode::unsupported) {
            throw;
        }
        throw failure.with_hint("say which one to show with `--target NAME`");
    }
}

} // namespace

LockedTarget viewed_section(Invocation& invocation) {
    const Project project = Project::find(fs::current_path());
    const Lock lock = project.read_lock();
    const TargetChoice choice = choose_section(invocation, lock);
    if (!choice.reason.empty()) {
        invocation.console().status(
            fmt::format("Showing target `{}`, {}", choice.name, choice.reason));
    }
    const LockedTarget& section = *lock.find(choice.name);
    warn_if_stale(invocation, project, section);
    return section;
}

std::vector<const LockedPackage*> named_packages(const LockedTarget& section,
                                                 const std::string& name) {
    auto found = find_packages(section, name);
    if (!found.empty()) {
        return found;
    }
    std::vector<std::string> names;
    for (const LockedPackage& package : section.packages) {
        names.push_back(package.name);
        if (package.is_conda() && package.project() != nullptr) {
            names.push_back(*package.project());
        }
    }
    const auto close = nearest(to_lower(name), names);
    throw Error(ErrorCode::not_found,
                fmt::format("`{}` is not locked for target `{}`", name, section.spec.name), {},
                close ? "did you mean `" + *close + "`?" : "`lockstep list` shows what is");
}

std::string package_label(const LockedPackage& package) {
    const std::string label = fmt::format("{} {}", package.name, package.version);
    return package.kind() == PackageKind::wheel
               ? label
               : fmt::format("{} ({})", label, to_string(package.kind()));
}

} // namespace lockstep::cli
