#include "project/source/environment_words.hpp"

#include "base/text.hpp"
#include "lockfiles/lock/graph.hpp"
#include "platforms/acceptance.hpp"
#include "project/source/catalog.hpp"
#include "resolver/torch/family.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

bool applies_to(const pypi::Requirement& requirement, const LockedTarget& target) {
    return requirement.marker.evaluate(
        marker_environment(target.spec.facts, target.python.value_or(pypi::Version())));
}

bool is_met_by(const pypi::Requirement& requirement, const LockedPackage& package) {
    const auto version = package.version.pep440();
    return requirement.url.empty() ? !version || requirement.specifiers.contains(*version)
                                   : requirement.url == package.url;
}

} // namespace

std::optional<Notice> match_torch(const LockedPackage& package,
                                  const std::vector<pypi::Requirement>& requirements,
                                  const LockedTarget& target, std::vector<std::string>& locked) {
    const LockedPackage* torch = resolver::torch::find_project(target, "torch");
    const auto has_torch = [&](const std::string& name) {
        const auto named = find_packages(target, name);
        return std::find(named.begin(), named.end(), torch) != named.end();
    };
    if (torch == nullptr || package.name == "torch" ||
        std::any_of(locked.begin(), locked.end(), has_torch)) {
        return std::nullopt;
    }
    bool wanted = false;
    for (const pypi::Requirement& requirement : requirements) {
        if (requirement.name != "torch" || !applies_to(requirement, target)) {
            continue;
        }
        if (!is_met_by(requirement, *torch)) {
            return Notice{true,
                          fmt::format("{} is built with `{}`, but will run with torch {}",
                                      source_title(package), requirement.str_without_marker(),
                                      torch->version),
                          fmt::format("to build it with that one, add this to lockstep.toml:\n"
                                      "[build.{}]\nlocked = [\"torch\"]",
                                      package.name)};
        }
        wanted = true;
    }
    if (wanted) {
        locked.emplace_back("torch");
    }
    return std::nullopt;
}

void yield_to_locked(const LockedPackage& package, std::vector<pypi::Requirement>& requirements,
                     const LockedTarget& target, const std::vector<std::string>& locked,
                     std::vector<Notice>& notices) {
    for (const std::string& name : locked) {
        for (const LockedPackage* given : find_packages(target, name)) {
            for (pypi::Requirement& requirement : requirements) {
                if (!given->installs(requirement.name) || !applies_to(requirement, target) ||
                    is_met_by(requirement, *given)) {
                    continue;
                }
                notices.push_back(
                    {true,
                     fmt::format("{} asks for `{}` to build, and gets the locked {} {}",
                                 source_title(package), requirement.str_without_marker(),
                                 requirement.name, given->version),
                     "if its build fails, lock a version that it asks for"});
                requirement.specifiers = {};
                requirement.url.clear();
            }
        }
    }
}

Error environment_conflict(const LockedPackage& package, const Conflict& conflict,
                           const EnvironmentNeeds& needs) {
    std::vector<std::string> causes = conflict.causes;
    if (constexpr std::string_view opening = "you asked for ";
        !causes.empty() && causes.front().starts_with(opening)) {
        causes.front().replace(0, opening.size(), "its build needs ");
    }
    std::vector<std::string> fixed;
    for (const LockedPackage& each : needs.fixed) {
        if (conflict.packages.contains(each.name) ||
            (each.project() != nullptr && conflict.packages.contains(*each.project()))) {
            fixed.push_back(fmt::format("{} {}", each.name, each.version));
        }
    }
    if (!fixed.empty()) {
        causes.push_back(fmt::format("it is built with the target's own {}", list_in_words(fixed)));
    }
    std::string hint = fmt::format(
        "these come from its `[build-system]`, its backend and `[build.{}]` in lockstep.toml",
        package.name);
    if (!conflict.hint.starts_with("loosen or remove")) {
        hint = fmt::format("{}\n{}", conflict.hint, hint);
    }
    return {ErrorCode::no_solution, "no set of packages fits its build environment",
            std::move(causes), std::move(hint)};
}

Error not_in_target(const LockedPackage& package, const std::vector<std::string>& names,
                    const TargetSpec& spec) {
    return {ErrorCode::invalid_input,
            fmt::format("`[build.{}] locked` names `{}`, which target `{}` does not hold",
                        package.name, join(names, "` and `"), spec.name),
            {},
            fmt::format("add it with `lockstep add {}`, or, if only the build needs it, "
                        "move it from `locked` to `pypi` or `conda`",
                        join(names, " "))};
}

void check_holds_fixed(const LockedTarget& environment, const EnvironmentNeeds& needs) {
    for (const LockedPackage& wanted : needs.fixed) {
        if (find_same_file(environment.packages, wanted) == nullptr) {
            throw Error(ErrorCode::no_solution,
                        fmt::format("its build environment cannot hold the locked {} {}",
                                    wanted.name, wanted.version),
                        {"its other build requirements lead to another file of that version"},
                        fmt::format("take `{}`, or what needs it, out of `locked`", wanted.name));
        }
    }
}

std::vector<pypi::Requirement> usual_dynamic_needs(std::string_view backend,
                                                   const BuildSettings& settings) {
    std::vector<std::string> needs;
    if (backend == "hatchling.build" && settings.editable) {
        needs = {"editables~=0.3"};
    } else if (backend == "scikit_build_core.build") {
        needs = {"cmake", "ninja"};
    } else if (backend == "mesonpy") {
        needs = {"ninja", "patchelf; sys_platform == 'linux'"};
    }
    std::vector<pypi::Requirement> requirements;
    for (const std::string& text : needs) {
        auto requirement = pypi::Requirement::parse(text);
        if (std::none_of(settings.conda.begin(), settings.conda.end(),
                         [&](const auto& tool) { return tool.name == requirement.name; })) {
            requirements.push_back(std::move(requirement));
        }
    }
    return requirements;
}

std::string advice_for_build(std::string_view hint, const std::string& project) {
    return replace_all(hint, "run `lockstep add ",
                       fmt::format("give `[build.{}] pypi` the entry `", project));
}

Error source_failure(const Error& error, const LockedPackage& package, const Solution& solution,
                     const std::string& needed_by) {
    const SourceChoice& choice =
        *std::find_if(solution.sources.begin(), solution.sources.end(),
                      [&](const SourceChoice& each) { return each.name == package.name; });
    std::vector<std::string> hints{needed_by.empty() ? choice.way_out
                                                     : advice_for_build(choice.way_out, needed_by),
                                   error.hint()};
    std::erase(hints, "");
    const std::string why =
        choice.reason.empty() ? "" : ", which is built from source because " + choice.reason;
    return error.within(fmt::format("cannot lock {}{}", source_title(package), why))
        .with_hint(join(hints, "\n"));
}

void check_no_cycle(const std::vector<const LockedPackage*>& waiting,
                    const LockedPackage& package) {
    std::vector<std::string> circle;
    for (const LockedPackage* other : waiting) {
        if (!circle.empty() || is_same_place(*other, package)) {
            circle.push_back(other->name);
        }
    }
    if (!circle.empty()) {
        throw Error(
            ErrorCode::no_solution,
            fmt::format("it is needed for its own build: {} needs {}", join(circle, " needs "),
                        package.name),
            {},
            fmt::format("give one of them a wheel, in `find-links` or under `[build.{}] pypi`",
                        circle.back()));
    }
}

std::vector<Notice> environment_notices(const LockedPackage& package, const Solution& solution,
                                        const EnvironmentNeeds& needs) {
    std::vector<Notice> notices;
    for (const Notice& notice : solution.notices) {
        const auto is_its_subject = [&](const LockedPackage& fixed) {
            return notice.message.starts_with(fixed.name.str() + " ");
        };
        if (std::none_of(needs.fixed.begin(), needs.fixed.end(), is_its_subject)) {
            notices.push_back({notice.is_warning,
                               fmt::format("to build {}: {}", package.name, notice.message),
                               advice_for_build(notice.hint, package.name)});
        }
    }
    return notices;
}

} // namespace lockstep
