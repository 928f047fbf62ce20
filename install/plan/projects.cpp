#include "base/document/toml_text.hpp"
#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "install/plan/parts.hpp"
#include "install/plan/python_files.hpp"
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

/// Compares what the lock says that conda packages install with the files that they have.
class ProjectCheck {
public:
    ProjectCheck(const FilePlan& plan, const LockedTarget& target,
                 const std::vector<PlannedFile>& claims)
        : plan_(plan), target_(target), claims_(claims) {
        for (const PlannedFile& file : claims) {
            if (plan.is_condas(file)) {
                if (std::string project = project_at(file.path, plan.layout.site_packages);
                    !project.empty()) {
                    holders_.emplace(std::move(project), plan.owner(file));
                }
            }
        }
    }

    void check_stand_in(const LockedPackage& package) const {
        const auto* declared = find_in(target_.spec.sources.conda_names, package.name.str());
        for (const std::string& project : package.projects()) {
            // Some packages have the code without its metadata, and then the user's word counts.
            if (holders_.contains(project) || !is_required(project) ||
                (declared != nullptr && has_module(package, project))) {
                continue;
            }
            const std::vector<std::string> held = held_by(package);
            throw Error(
                ErrorCode::conflict,
                fmt::format("the conda package `{}` does not hold the Python project `{}`",
                            package.name, project),
                {fmt::format("the lock uses it in place of the wheel of `{}`, but it holds {}",
                             project,
                             held.empty() ? "no project" : list_in_words(each_in_backticks(held)))},
                hint_for(package));
        }
    }

    void check_wheel(const LockedPackage& wheel) const {
        if (const auto* holder = find_in(holders_, wheel.name.str())) {
            throw Error(ErrorCode::conflict,
                        fmt::format("the conda package `{}` collides with the wheel `{}`",
                                    (*holder)->name, wheel.name),
                        {fmt::format("both install the Python project `{}`", wheel.name)},
                        hint_for(**holder));
        }
    }

private:
    bool is_required(const std::string& project) const {
        const auto names_it = [&](const LockedRequirement& requirement) {
            return requirement.parse().name == project;
        };
        return std::ranges::count(target_.spec.requests.pypi, project, &pypi::Requirement::name) >
                   0 ||
               std::ranges::any_of(target_.packages, [&](const LockedPackage& package) {
                   return std::ranges::any_of(package.requirements, names_it);
               });
    }

    bool has_module(const LockedPackage& package, const std::string& project) const {
        return std::ranges::any_of(claims_, [&](const PlannedFile& file) {
            return plan_.owner(file) == &package && is_in_module_of(plan_, file, project);
        });
    }

    std::vector<std::string> held_by(const LockedPackage& package) const {
        std::vector<std::string> held;
        for (const auto& [project, holder] : holders_) {
            if (holder == &package) {
                held.push_back(project);
            }
        }
        return held;
    }

    /// Lists what the lock has rightly, and what else the package holds that the target needs.
    std::string hint_for(const LockedPackage& package) const {
        std::vector<std::string> projects = package.projects();
        std::erase_if(projects, [&](const std::string& project) {
            return !holders_.contains(project) && !has_module(package, project);
        });
        const std::vector<std::string> held = held_by(package);
        for (const std::string& project : held) {
            if (is_required(project)) {
                add_once(projects, project);
            }
        }
        return conda_names_hint(target_.spec.manifest, package.name,
                                projects.empty() ? held : projects);
    }

    const FilePlan& plan_;
    const LockedTarget& target_;
    const std::vector<PlannedFile>& claims_;
    std::map<std::string, const LockedPackage*> holders_; ///< by project, one conda package
};

} // namespace

bool is_in_module_of(const FilePlan& plan, const PlannedFile& file, const std::string& project) {
    const std::string_view inside = rest_below(file.path, plan.layout.site_packages).value_or("");
    return pypi::normalize_name(top_module(inside)) == project;
}

std::string conda_names_hint(const ManifestFile& manifest, const std::string& conda_name,
                             const std::vector<std::string>& projects) {
    const TomlValue value =
        projects.size() > 1 ? TomlValue::of(projects) : TomlValue::of(join(projects, ""));
    return fmt::format("add this to {}, and run `lockstep lock`:\n{}\n{} = {}", manifest.name,
                       manifest.heading("conda-names"), toml_key(conda_name), toml_inline(value));
}

void check_projects(const FilePlan& plan, const LockedTarget& target,
                    const std::vector<PlannedFile>& claims) {
    const ProjectCheck check(plan, target, claims);
    for (const StoredPackage& package : plan.packages) {
        if (const LockedConda* build = package.locked->conda(); build == nullptr) {
            check.check_wheel(*package.locked);
        } else if (build->stands_in) {
            check.check_stand_in(*package.locked);
        }
    }
}

} // namespace lockstep
