#include "install/build/wheel_checks.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "fetch/git/lfs.hpp"
#include "install/build/checkouts.hpp"
#include "install/build/diagnosis.hpp"
#include "packages/pypi/metadata.hpp"
#include "platforms/acceptance.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

/// Those that the solve would take as they stand.
std::vector<pypi::Requirement> requirements_that_apply(std::vector<pypi::Requirement> requirements,
                                                       const BuildRecipe& recipe) {
    const TargetSpec& spec = recipe.target.spec;
    const auto markers = marker_environment(spec.facts, recipe.target.python.value());
    std::erase_if(requirements, [&](const pypi::Requirement& each) {
        return !each.marker.holds_with_any(markers, recipe.package.extras) ||
               recipe.package.name == each.name ||
               std::ranges::count(spec.policy.overrides, each.name, &pypi::Requirement::name) > 0;
    });
    return requirements;
}

std::vector<std::string> needs_in_words(const std::vector<pypi::Requirement>& requirements,
                                        const pypi::SpecifierSet& pythons,
                                        const BuildRecipe& recipe) {
    std::vector<std::string> needs;
    for (pypi::Requirement& each : requirements_that_apply(requirements, recipe)) {
        each.url = without_credentials(each.url);
        needs.push_back(printable(each.str_without_marker()));
    }
    if (!pythons.contains(recipe.target.python.value())) {
        needs.push_back("python" + pythons.str());
    }
    return sort_unique(std::move(needs));
}

void require_same_answer(const BuildRecipe& recipe, const pypi::Metadata& built) {
    const LockedPackage& package = recipe.package;
    const auto here = needs_in_words(built.requires_dist, built.requires_python, recipe);
    const auto locked = needs_in_words(transformed(package.requirements, &LockedRequirement::parse),
                                       package.requires_python.parse(), recipe);
    if (here == locked) {
        return;
    }
    std::vector<std::string> causes{fmt::format("the lock has what its code said for target `{}`",
                                                printable(package.source_build()->metadata_from))};
    const auto tell = [&](const char* verb, std::vector<std::string> some, const auto& others) {
        std::erase_if(some, [&](const std::string& need) { return contains(others, need); });
        if (!some.empty()) {
            causes.push_back(
                fmt::format("here it {} {}", verb, list_in_words(each_in_backticks(some))));
        }
    };
    tell("needs", here, locked);
    tell("does not ask for", locked, here);
    throw Error(ErrorCode::stale_lock,
                fmt::format("{} has other requirements in target `{}` than are locked",
                            recipe.subject(), recipe.target.spec.name),
                causes, own_metadata_hint(recipe.target));
}

void require_needs_met(const BuildRecipe& recipe, const pypi::Metadata& built,
                       const std::vector<StoredPackage>& section) {
    std::vector<std::string> unmet;
    for (const pypi::Requirement& need : requirements_that_apply(built.requires_dist, recipe)) {
        if (std::ranges::none_of(section, [&need](const StoredPackage& each) {
                const auto version = each.locked->version.pep440();
                return each.locked->installs(need.name) &&
                       (each.locked->is_conda() || !version || need.specifiers.contains(*version));
            })) {
            unmet.push_back(printable(need.str_without_marker()));
        }
    }
    if (!unmet.empty()) {
        throw Error(ErrorCode::stale_lock,
                    fmt::format("the checkout of `{}` needs {}, which the lock lacks",
                                recipe.package.name, list_in_words(each_in_backticks(unmet))),
                    {"the lock has the requirements of its commit"},
                    fmt::format("to lock those of your checkout, run `{}`",
                                checkout_adoption(recipe.package, recipe.in_place)));
    }
}

} // namespace

std::optional<Diagnostic> lfs_pointers_in(const StoredPackage& files, const LockedTarget& target,
                                          const LockedPackage& package) {
    const Lfs setting = target.spec.build_of(package.name).lfs;
    if (setting == Lfs::pointers) {
        return std::nullopt;
    }
    std::vector<std::string> pointers;
    for (const StoredFile& file : files.contents->files) {
        if (file.kind == StoredFile::Kind::file && file.size <= fetch::largest_lfs_pointer &&
            fetch::parse_lfs_pointer(read_file(files.folder / file.path))) {
            pointers.push_back(printable(file.path));
        }
    }
    if (pointers.empty()) {
        return std::nullopt;
    }
    std::string hint;
    if (package.git() != nullptr && setting != Lfs::fetch) {
        hint = build_table_hint(target, package, "get the real files", R"(lfs = "fetch")");
    } else {
        hint = package.folder() != nullptr
                   ? fmt::format("run `git lfs pull` in `{}`; or, ", package.url.value())
                   : "require its repository as `git+URL` to get the real files; or, ";
        hint += build_table_hint(target, package, "do without them", R"(lfs = "pointers")");
    }
    return Diagnostic{
        fmt::format("it has Git LFS pointers in place of {}",
                    list_first_in_words(each_in_backticks(pointers), 3, "other file")),
        hint};
}

void require_no_lfs_pointers(const StoredPackage& files, const LockedTarget& target,
                             const LockedPackage& package) {
    if (const auto found = lfs_pointers_in(files, target, package)) {
        throw Error(ErrorCode::invalid_source,
                    fmt::format("`{}` would be installed without its Git LFS files", package.name),
                    {found->message}, found->hint);
    }
}

void require_locked_metadata(const BuildRecipe& recipe, const StoredPackage& wheel,
                             const std::vector<StoredPackage>& section) {
    const SourceBuild& build = *recipe.package.source_build();
    const bool may_be_edited = has_checkout(recipe.target, recipe.package) &&
                               build.metadata_origin != MetadataOrigin::manifest;
    if (build.metadata_from.empty() && !may_be_edited) {
        return;
    }
    auto built =
        pypi::Metadata::parse(read_file(wheel.folder / wheel.contents->dist_info / "METADATA"));
    pypi::disarm_variables(built.requires_dist);
    if (build.metadata_from.empty()) {
        require_needs_met(recipe, built, section);
    } else {
        require_same_answer(recipe, built);
    }
}

void require_libraries(const BuildRecipe& recipe,
                       const std::map<std::string, std::string>& libraries,
                       const std::vector<StoredPackage>& section, Reporter& reporter) {
    std::vector<std::string> causes;
    std::vector<std::string> absent;
    std::vector<std::string> other_version;
    for (const auto& library : libraries) {
        const std::string& path = library.first;
        const std::string owner = printable(library.second);
        if (std::ranges::any_of(section, [&](const StoredPackage& each) {
                return each.contents->find(path) != nullptr;
            })) {
            continue;
        }
        const std::string finding =
            fmt::format("{} was built against `{}` of `{}`, which the environment lacks",
                        recipe.subject(), printable(path), owner);
        // As for any manylinux wheel, every machine has these two.
        if (path == "lib/libstdc++.so.6" || path == "lib/libgcc_s.so.1") {
            reporter.warning(
                finding + ", so the machine's is used",
                fmt::format("if that is too old, run `lockstep add --conda {}`", owner));
            continue;
        }
        causes.push_back(finding);
        const bool is_held = std::ranges::any_of(section, [&](const StoredPackage& each) {
            return each.locked->is_conda() && each.locked->name == owner;
        });
        add_once(is_held ? other_version : absent, owner);
    }
    if (causes.empty()) {
        return;
    }
    append_all(other_version, recipe.settings.locked);
    throw Error(
        ErrorCode::conflict, fmt::format("{} would not load", recipe.subject()), causes,
        !absent.empty()
            ? fmt::format("run `lockstep add --conda {}`", join(absent, " "))
            : build_table_hint(recipe.target, recipe.package, "build against the project's version",
                               fmt::format("locked = [\"{}\"]", join(other_version, "\", \""))));
}

std::string own_metadata_hint(const LockedTarget& target) {
    return fmt::format("run `lockstep lock --target {}` on this machine", target.spec.name);
}

} // namespace lockstep
