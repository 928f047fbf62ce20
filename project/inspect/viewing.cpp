#include "project/inspect/viewing.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "lockfiles/lock/graph.hpp"
#include "lockfiles/lock/selection.hpp"
#include "lockfiles/spec/freshness.hpp"
#include "lockfiles/spec/site.hpp"
#include "lockfiles/target_choice.hpp"
#include "platforms/probe/host.hpp"
#include "project/lock/locking.hpp"

#include <deque>
#include <fmt/format.h>

namespace lockstep {
namespace {

void warn_if_stale(const Session& session, const Project& project, const LockedTarget& locked) {
    try {
        const Manifest manifest = project.read_manifest();
        const TargetSpec* wanted = manifest.find(locked.spec.name);
        auto changes = wanted == nullptr ? std::vector<std::string>{"the target was removed"}
                                         : spec_changes(locked.spec, *wanted);
        append_all(changes, folder_changes(project, locked, session));
        if (!changes.empty()) {
            session.reporter.warning("the lock is out of date: " + list_in_words(changes),
                                     "run `lockstep lock`");
        }
    } catch (const Error& failure) {
        // A lock may travel alone.
        if (path_exists(project.manifest_path())) {
            session.reporter.warning(fmt::format("the lock may be out of date: {}", failure.what()),
                                     failure.hint());
        }
    }
}

TargetChoice choose_section(const Session& session, const Lock& lock) {
    const auto specs = specs_of(lock);
    if (specs.size() == 1 && session.target().empty()) {
        return {specs.front()->name, ""};
    }
    try {
        return choose_target(specs, session.target(), HostProbe(session.variables));
    } catch (const Error& failure) {
        if (failure.code() != ErrorCode::unsupported) {
            throw;
        }
        throw failure.with_hint("say which one to show with `--target NAME`");
    }
}

} // namespace

std::set<std::string> names_in_project(bool of_targets, const Session& session) try {
    std::set<std::string> names;
    const Project project = session.project();
    if (of_targets) {
        for (const TargetSpec& target : project.read_manifest().targets) {
            names.insert(target.name);
        }
        return names;
    }
    for (const LockedTarget& target : project.read_lock().targets) {
        for (const LockedPackage& package : target.packages) {
            names.insert(package.name);
        }
    }
    return names;
} catch (const Error&) {
    return {};
}

LockedTarget viewed_section(const Session& session) {
    const Project project = session.project();
    const Lock lock = project.read_lock();
    const TargetChoice choice = choose_section(session, lock);
    if (!choice.reason.empty()) {
        session.on_step(fmt::format("Showing target `{}`, {}", choice.name, choice.reason));
    }
    const LockedTarget& section = *lock.find(choice.name);
    warn_if_stale(session, project, section);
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
    const std::string summary =
        fmt::format("`{}` is not locked for target `{}`", name, section.spec.name);
    if (const ProvidedPackage* provided = find_provided(section.spec, to_lower(name))) {
        throw Error(ErrorCode::not_found, summary,
                    {"the site provides " + provided_title(*provided)});
    }
    const auto close = nearest(to_lower(name), names);
    throw Error(ErrorCode::not_found, summary, {},
                close ? "did you mean `" + *close + "`?" : "`lockstep list` shows what is");
}

void require_in_part(const LockedTarget& whole, const LockedTarget& part, const std::string& name) {
    if (const auto group =
            find_packages(part, name).empty() ? group_with(whole, name) : std::nullopt) {
        throw Error(ErrorCode::not_found,
                    fmt::format("`{}` comes only with groups that were not chosen", name), {},
                    fmt::format("add `--group {}`", *group));
    }
}

std::optional<std::vector<variance::PassedOver>> newer_versions(const LockedTarget& section,
                                                                const LockedPackage& package,
                                                                const Session& session) try {
    const fs::path directory = session.project().directory();
    return variance::why_not_newer(section, package, session.sources(section.spec, directory));
} catch (const Error& error) {
    session.reporter.note(
        fmt::format("newer versions of {} were not looked into: {}", package.name, error.what()));
    return std::nullopt;
}

Forest::Forest(const DependencyGraph& graph, const LockedTarget& section,
               const std::optional<std::string>& root) {
    if (root) {
        add_roots(graph, named_packages(section, *root));
        return;
    }
    add_roots(graph, transformed(graph.dependencies(nullptr), &DependencyGraph::Edge::to));
    for (const bool in_cycle : {false, true}) {
        for (const LockedPackage& package : section.packages) {
            if (in_cycle || graph.dependents(package).empty()) {
                add_roots(graph, {&package});
            }
        }
    }
}

void Forest::add_roots(const DependencyGraph& graph,
                       const std::vector<const LockedPackage*>& packages) {
    std::deque<const LockedPackage*> waiting;
    for (const LockedPackage* root : packages) {
        if (positions_.emplace(root, Position{}).second) {
            roots_.push_back(root);
            waiting.push_back(root);
        }
    }
    for (; !waiting.empty(); waiting.pop_front()) {
        const Position below{waiting.front(), positions_[waiting.front()].depth + 1};
        for (const auto* edge : graph.dependencies(waiting.front())) {
            if (positions_.emplace(edge->to, below).second) {
                waiting.push_back(edge->to);
            }
        }
    }
}

} // namespace lockstep
