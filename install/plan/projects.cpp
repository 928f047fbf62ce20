#include "base/error.hpp"
#include "base/text.hpp"
#include "install/plan/parts.hpp"
#include "packages/pypi/name.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <map>

namespace lockstep {
namespace {

/// The project whose metadata lies at this path, or nothing.
std::string project_at(std::string_view path, const std::string& site_packages) {
    std::string_view top = rest_below(path, site_packages).value_or("");
    top = top.substr(0, top.find('/'));
    if (!top.ends_with(".dist-info") && !top.ends_with(".egg-info") && !top.ends_with(".egg")) {
        return {};
    }
    top = top.substr(0, top.rfind('.'));
    // Old tools left dashes in names, so the name ends where a version starts.
    std::size_t end = top.find('-');
    while (end != std::string_view::npos && (end + 1 == top.size() || !is_digit(top[end + 1]))) {
        end = top.find('-', end + 1);
    }
    return pypi::normalize_name(top.substr(0, end));
}

/// Each project that conda packages hold, with the index of one that does.
using Holders = std::map<std::string, std::size_t>;

Error lacks_project(const FilePlan& plan, std::size_t package, const Holders& holders) {
    const LockedPackage& locked = *plan.packages[package].locked;
    const auto held = std::ranges::find_if(
        holders, [package](const auto& item) { return item.second == package; });
    const PackageName provided = locked.conda()->provides.value_or(PackageName());
    const std::string project = held == holders.end() ? "" : held->first;
    return Error(ErrorCode::conflict,
                 fmt::format("the conda package `{}` does not hold the Python project `{}`",
                             locked.name, provided),
                 {fmt::format("the lock uses it in place of the wheel of `{}`, but it holds {}",
                              provided, project.empty() ? "no project" : '`' + project + '`')},
                 conda_names_hint(plan, locked.name, project));
}

} // namespace

std::string conda_names_hint(const FilePlan& plan, const std::string& conda_name,
                             const std::string& project) {
    const bool is_bare = conda_name.find('.') == std::string::npos;
    return fmt::format("add this to {}, and run `lockstep lock`:\n{}\n{} = \"{}\"",
                       plan.manifest.name, plan.manifest.heading("conda-names"),
                       is_bare ? conda_name : '"' + conda_name + '"', project);
}

void check_projects(const FilePlan& plan, const std::vector<PlannedFile>& claims) {
    Holders holders;
    for (const PlannedFile& file : claims) {
        if (plan.is_condas(file)) {
            if (std::string project = project_at(file.path, plan.layout.site_packages);
                !project.empty()) {
                holders.emplace(std::move(project), file.package);
            }
        }
    }
    for (std::size_t i = 0; i < plan.packages.size(); ++i) {
        const LockedPackage& locked = *plan.packages[i].locked;
        if (const LockedConda* build = locked.conda();
            build != nullptr && build->stands_in &&
            !holders.contains(build->provides.value_or(PackageName()))) {
            throw lacks_project(plan, i, holders);
        }
        const auto holder = holders.find(locked.name);
        if (!locked.is_conda() && holder != holders.end()) {
            const std::string& conda_name = plan.packages[holder->second].locked->name;
            throw Error(ErrorCode::conflict,
                        fmt::format("the conda package `{}` collides with the wheel `{}`",
                                    conda_name, locked.name),
                        {fmt::format("both install the Python project `{}`", locked.name)},
                        conda_names_hint(plan, conda_name, locked.name));
        }
    }
}

} // namespace lockstep
