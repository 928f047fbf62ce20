#include "install/build/backend.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "install/build/build_environment.hpp"
#include "install/build/diagnosis.hpp"
#include "install/build/source_tree.hpp"
#include "install/build/wheel_checks.hpp"
#include "install/plan/layout.hpp"
#include "install/store/store.hpp"
#include "install/store/unpack.hpp"
#include "packages/pypi/name.hpp"
#include "packages/pypi/wheel_name.hpp"
#include "platforms/acceptance.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

constexpr const char* answer_file = "answer";
constexpr const char* in_place_file = "in-place";

Json stored_answer(const std::string& name, const PackageSupply& supply) {
    return Json::parse(read_file(Store(supply.cache).files(name) / answer_file));
}

/// Most packages need only their version. One that insists on asking git gets a second try.
void in_build_environment(const BuildRecipe& recipe, const PackageSupply& supply,
                          const std::string& purpose,
                          const std::function<void(BuildEnvironment&)>& work) {
    require_buildable(recipe.target, recipe.package, supply);
    BuildRecipe with_history = recipe;
    try {
        BuildEnvironment environment(recipe, supply, purpose);
        work(environment);
        return;
    } catch (const HistoryWanted& failure) {
        const LockedPackage& package = recipe.package;
        if (package.kind() != PackageKind::git || !recipe.history.empty() ||
            !recipe.in_place.empty()) {
            throw;
        }
        try {
            with_history.history =
                supply.sources.git().commit_history(package.url.value(), package.git()->commit);
        } catch (const Error& error) {
            throw failure.with_hint(fmt::format(
                "the package may need its git history, which is not at hand: {}", error.what()));
        }
    }
    supply.reporter.note(recipe.subject() + " needs its git history; building again with that");
    BuildEnvironment environment(with_history, supply, purpose);
    work(environment);
}

Json backend_answer(const LockedTarget& target, const LockedPackage& package,
                    const PackageSupply& supply, const std::string& step) {
    require_buildable(target, package, supply);
    const BuildRecipe recipe = build_recipe(target, package, supply, RecipeUse::lock);
    const std::string name = recipe.key + '-' + step;
    Store(supply.cache).make_once(name, supply.reporter, [&](Staging& staging) {
        supply.reporter.note(fmt::format("running the code of {} to learn its {}", recipe.subject(),
                                         step == "requires" ? "build requirements" : step));
        in_build_environment(recipe, supply, step, [&](BuildEnvironment& environment) {
            staging.add_text(answer_file, environment.step(step).dump());
        });
        return PackageContents{.archive = package.name.str() + ' ' + step};
    });
    return stored_answer(name, supply);
}

std::vector<pypi::Requirement> requirements_in(const Json& answer,
                                               const LockedPackage& package) try {
    return transformed(answer.as_array(), [](const Json& text) {
        return pypi::Requirement::parse(text.as_string(), pypi::Strictness::lenient);
    });
} catch (const Error& error) {
    throw error
        .within(fmt::format("the build backend of `{}` asks for something invalid", package.name))
        .with_code(ErrorCode::invalid_source);
}

/// The manifest may overrule the version that a backend asks for.
bool is_locked_for_build(const pypi::Requirement& wanted, const BuildRecipe& recipe) {
    const auto names_it = [&wanted](const auto& entry) { return entry.name == wanted.name; };
    const bool is_overruled = std::ranges::any_of(recipe.settings.pypi, names_it) ||
                              std::ranges::any_of(recipe.target.spec.policy.overrides, names_it) ||
                              contains(recipe.settings.locked, wanted.name);
    return std::ranges::any_of(recipe.package.build_packages(), [&](const LockedPackage& tool) {
        const auto version = tool.version.pep440();
        return (pypi::normalize_name(tool.name) == wanted.name || tool.installs(wanted.name)) &&
               (is_overruled || tool.is_conda() || !version ||
                wanted.specifiers.contains(*version));
    });
}

void require_locked_tools(const BuildRecipe& recipe, BuildEnvironment& environment,
                          const std::vector<pypi::Requirement>& wanted) {
    const pypi::MarkerEnvironment markers =
        marker_environment(recipe.target.spec.facts, recipe.target.python.value());
    std::vector<std::string> missing;
    for (const pypi::Requirement& requirement : wanted) {
        if (requirement.marker.evaluate(markers) && !is_locked_for_build(requirement, recipe)) {
            missing.push_back(requirement.str_without_marker());
        }
    }
    if (!missing.empty()) {
        throw Error(
            ErrorCode::stale_lock, fmt::format("cannot build {}", recipe.subject()),
            {fmt::format("`{}` asks for `{}`, which the lock lacks",
                         printable(environment.build_system().backend), join(missing, "`, `")),
             "nothing is installed that the lock does not pin"},
            build_table_hint(recipe.target, recipe.package, "pin it",
                             fmt::format("pypi = [\"{}\"]", join(missing, "\", \""))));
    }
}

void check_built_wheel(const std::string& file, const BuildRecipe& recipe, bool free_threaded) {
    const LockedPackage& package = recipe.package;
    const auto refusal = [&](const std::string& cause, const std::string& hint) {
        return Error(ErrorCode::invalid_source,
                     fmt::format("the build of {} gave `{}`", recipe.subject(), printable(file)),
                     {cause}, hint);
    };
    const std::optional<pypi::WheelName> wheel = pypi::WheelName::try_parse(file);
    if (!wheel || wheel->name != package.name) {
        throw refusal("that is no wheel of this project",
                      "require the source under the name that its own metadata gives");
    }
    const auto version = package.version.pep440();
    // The version of a local folder or a checkout may follow its files, which no lock pins.
    if (version && package.kind() != PackageKind::path && !recipe.editable &&
        std::is_neq(wheel->version.compare_public(*version))) {
        std::string hint = fmt::format("run `lockstep lock --upgrade-package {}`", package.name);
        if (!package.source_build()->metadata_from.empty()) {
            hint = own_metadata_hint(recipe.target);
        } else if (recipe.settings.metadata) {
            hint = fmt::format("correct `version` in `{}`",
                               build_heading(recipe.target, package, ".metadata"));
        }
        throw HistoryWanted(refusal("that is not the locked version", hint));
    }
    const PythonAbi abi{Level::parse(minor_version(recipe.target.python.value().str())),
                        free_threaded};
    if (!pypi::TagPriority(accepted_tags(recipe.target.spec.facts, abi)).rank(wheel->tag_sets)) {
        throw refusal(fmt::format("its tags do not fit the target `{}`", recipe.target.spec.name),
                      "the package does not support this Python or this platform");
    }
}

/// An editable's wheel is only half of its build. The rest lies in its folder, where `git clean`
/// removes it and a build for another target or lock replaces it.
bool is_whole_in_place(const BuildRecipe& recipe, const Cache& cache) {
    const auto stamps =
        recipe.editable
            ? read_file_if_present(Store(cache).files(recipe.key + "-wheel") / in_place_file)
            : std::nullopt;
    return !stamps || *stamps == extensions_in_place(recipe.in_place);
}

PackageContents build_into(Staging& staging, const BuildRecipe& recipe,
                           const PackageSupply& supply) {
    PackageContents contents;
    in_build_environment(recipe, supply, "build", [&](BuildEnvironment& environment) {
        supply.reporter.note(fmt::format("building {} with {}; the log is `{}`", recipe.subject(),
                                         count_of(environment.jobs(), "job"),
                                         environment.log().string()));
        warn_of_unpassed_variables(recipe, supply);
        const Progress progress(supply.reporter, "building " + recipe.package.name.str(), 0,
                                Reporter::Unit::items);
        require_locked_tools(recipe, environment, environment.build_system().requirements);
        require_locked_tools(recipe, environment,
                             requirements_in(environment.step("requires"), recipe.package));
        const Json built = environment.step("build");
        const fs::path wheel = built.at("path").as_string();
        contents.archive = wheel.filename();
        check_built_wheel(contents.archive, recipe, built.at("free_threaded").as_bool());
        staging.add({.path = contents.archive}, [&wheel](const ByteSink& sink) {
            Folder(wheel.parent_path()).read(wheel.filename(), sink);
        });
        staging.add_text(answer_file, built.at("libraries").dump());
        const std::string stamps = recipe.editable ? extensions_in_place(recipe.in_place) : "";
        if (!stamps.empty()) {
            staging.add_text(in_place_file, stamps);
        }
    });
    return contents;
}

} // namespace

std::vector<pypi::Requirement> dynamic_build_requirements(const LockedTarget& target,
                                                          const LockedPackage& package,
                                                          const PackageSupply& supply) {
    return requirements_in(backend_answer(target, package, supply, "requires"), package);
}

std::string prepared_metadata(const LockedTarget& target, const LockedPackage& package,
                              const PackageSupply& supply) {
    return backend_answer(target, package, supply, "metadata").as_string();
}

bool is_built(const BuildRecipe& recipe, const Cache& cache) {
    return Store(cache).load(recipe.key + "-wheel") && is_whole_in_place(recipe, cache);
}

StoredPackage store_built_package(const BuildRecipe& recipe, const PackageSupply& supply) {
    const Store store(supply.cache);
    const SharedContents built_entry = store.make_once(
        recipe.key + "-wheel", supply.reporter,
        [&](Staging& staging) { return build_into(staging, recipe, supply); },
        [&] { return is_whole_in_place(recipe, supply.cache); });
    StoredPackage stored =
        store_wheel_of(recipe.package, store.files(recipe.key + "-wheel") / built_entry->archive,
                       recipe.key + "-unpacked", supply);
    stored.editable = recipe.editable;
    return stored;
}

StoredPackage store_wheel_of(const LockedPackage& package, const fs::path& wheel,
                             const std::string& entry, const PackageSupply& supply) {
    const Store store(supply.cache);
    SharedContents contents = store.make_once(entry, supply.reporter, [&](Staging& staging) {
        const FileBytes bytes(wheel);
        WorkerPool pool(usable_cores());
        try {
            const auto built = pypi::WheelName::parse(wheel.filename().string());
            PackageContents unpacked =
                unpack_wheel({bytes, staging, pool}, built.name, built.version.str());
            unpacked.archive = wheel.filename();
            return unpacked;
        } catch (const Error& error) {
            throw error.within(fmt::format("cannot unpack the wheel built of `{}` {}", package.name,
                                           package.version));
        }
    });
    return {.locked = &package, .folder = store.files(entry), .contents = std::move(contents)};
}

fs::path built_wheel_of(const StoredPackage& package, const Cache& cache) {
    const std::string entry = package.entry();
    return Store(cache).files(entry.substr(0, entry.rfind('-')) + "-wheel") /
           package.contents->archive;
}

std::map<std::string, std::string> linked_libraries(const BuildRecipe& recipe,
                                                    const PackageSupply& supply) {
    const Json answer = stored_answer(recipe.key + "-wheel", supply);
    std::map<std::string, std::string> libraries;
    for (const auto& [path, owner] : answer.as_object()) {
        libraries[path] = owner.as_string();
    }
    return libraries;
}

} // namespace lockstep
