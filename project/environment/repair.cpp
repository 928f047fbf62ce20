#include "project/environment/repair.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "install/build/recipe.hpp"
#include "install/build/source_tree.hpp"
#include "install/environment/cache_users.hpp"
#include "install/environment/edits.hpp"
#include "install/environment/generation.hpp"
#include "install/node/storage.hpp"
#include "install/store/maintenance.hpp"
#include "install/tree/inventory.hpp"
#include "install/tree/system_python.hpp"
#include "project/environment/on_node.hpp"
#include "project/environment/pack_source.hpp"
#include "project/environment/placement.hpp"
#include "project/environment/single_file.hpp"
#include "project/environment/use.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

struct Recipe {
    LockedTarget target;
    TreeOptions options;
};

std::vector<LockedTarget> possible_sections(const Prefix& prefix, const Session& session) {
    if (auto own = read_installed_target(prefix.path())) {
        return {std::move(*own)};
    }
    const auto groups = GroupChoice::of_options(prefix.group_options());
    return transformed(
        Project(project_dir_of(prefix, session)).read_lock_if_present().value_or(Lock{}).targets,
        [&](const LockedTarget& section) { return with_groups(section, groups); });
}

std::vector<TreeOptions> possible_options(const Prefix& prefix, const LockedTarget& target,
                                          const std::optional<Sha256>& local_sources,
                                          const Variables& variables) {
    std::vector<TreeOptions> options;
    std::optional<SystemPython> python;
    if (const auto record = read_generation_record(prefix.path())) {
        options.push_back(record->options);
        python = record->options.system_python;
    } else if (target.spec.interpreter == Interpreter::system) {
        const Variables outside = without_active_environment(variables);
        std::vector<std::string> candidates = pythons_on_path(target, outside);
        candidates.insert(candidates.begin(), (prefix.path() / "bin/python").string());
        python = choose_system_python(target, candidates, outside);
    }
    for (const bool slim : {false, true}) {
        for (const bool compile : {false, true}) {
            options.push_back({compile, python, slim, local_sources});
        }
    }
    return options;
}

using SourcesOf = std::function<PackageSources&(const LockedTarget&)>;

/// The generation's name tells which section and options are the right ones.
Recipe recipe_of(const Prefix& prefix, const std::string& generation, const SourcesOf& sources_of,
                 const Session& session) {
    const Variables& variables = session.variables;
    const auto refusal = [&prefix](const std::string& cause) {
        return Error(ErrorCode::not_found,
                     fmt::format("cannot repair `{}`", prefix.path().string()), {cause},
                     "run `lockstep sync` in its project, or with the pack that it came from");
    };
    if (prefix.is_copy()) {
        throw refusal("it is a copy of an environment that was installed at another path");
    }
    for (const LockedTarget& target : possible_sections(prefix, session)) {
        const auto local_sources = local_sources_digest(
            target, [&](const std::string& url) { return sources_of(target).locate(url); });
        for (const TreeOptions& options :
             possible_options(prefix, target, local_sources, variables)) {
            if (!Prefix::are_twins(generation,
                                   Prefix::generation_name(generation_digest(target, options)))) {
                continue;
            }
            if (options.local_sources != local_sources) {
                throw refusal("a local package has changed since it was installed");
            }
            const auto marks = build_variable_marks(target, variables, options.build_variables);
            for (const auto& [name, mark] : options.build_variables) {
                if (const auto* now = find_in(marks, name); now != nullptr && *now != mark) {
                    throw refusal(fmt::format("it was built with another value of `{}`", name));
                }
            }
            return {target, options};
        }
    }
    throw refusal("the record of what was installed there is lost");
}

void warn_if_moved(const fs::path& folder, Reporter& reporter) {
    const auto record = read_generation_record(folder);
    if (std::error_code absent; record && !fs::equivalent(folder, record->path, absent)) {
        reporter.warning(fmt::format("the environment was installed at `{}`, and its scripts still "
                                     "name that path",
                                     record->path.string()),
                         "`lockstep sync` installs it for its new place");
    }
}

/// Gives the packages that were damaged in the cache, and are removed from it.
std::vector<DamagedPackage> reinstall(const Prefix& prefix,
                                      const std::set<std::string>& ended_edits,
                                      const fs::path& pack, const Session& session) {
    PackSource source(pack, session);
    const std::string generation = prefix.current().value_or("");
    const SourcesOf sources_of = [&](const LockedTarget& target) -> PackageSources& {
        return source.sources(target.spec, project_dir_of(prefix, session), prefix);
    };
    const Recipe recipe = recipe_of(prefix, generation, sources_of, session);
    auto evicted =
        check_store(session.cache(), package_hashes(recipe.target), session.reporter).damaged;
    const PackageSupply supply = source.supply(sources_of(recipe.target), recipe.options);
    const Placement placement = placement_of(
        placement_settings_in(project_dir_of(prefix, session), recipe.target.spec.name), session);
    install_in_layout({.target = recipe.target,
                       .prefix = prefix,
                       .options = recipe.options,
                       .link_mode = prefix.link_mode(generation),
                       .repair = true,
                       .ended_edits = ended_edits,
                       .stages = placement.stages},
                      supply, placement.stage_folder);
    move_job_on(prefix, session.variables);
    collect_generations(prefix, Keep::rollback, session.variables, session.reporter);
    return evicted;
}

/// Hashes only the packages with these names, and those that were damaged in the cache.
bool has_changed_files(const fs::path& tree, std::set<std::string> packages,
                       const std::vector<DamagedPackage>& evicted) try {
    const LockedTarget target = read_installed_target(tree).value_or(LockedTarget{});
    for (const LockedPackage& package : target.packages) {
        if (std::ranges::count(evicted, store_anchor(package), &DamagedPackage::sha256) > 0) {
            packages.insert(package.name);
        }
    }
    for (const std::string& edited : edited_packages(tree)) {
        packages.erase(edited);
    }
    const Folder root(tree);
    return std::ranges::any_of(load_inventory(tree), [&](const InventoryEntry& entry) {
        return entry.kind == FoundEntry::Kind::file && packages.contains(entry.package) &&
               fs::exists(tree / entry.path) && examine(root, {entry.path}).sha256 != entry.sha256;
    });
} catch (const std::runtime_error&) {
    // It may be another user's, or be changing.
    return false;
}

bool lags_behind(const Project& project, const Prefix& prefix) {
    const auto installed = read_installed_target(prefix.path());
    const auto lock = project.read_lock_if_present();
    const LockedTarget* locked = installed && lock ? lock->find(installed->spec.name) : nullptr;
    return locked != nullptr &&
           section_digest(with_groups_of(*locked, installed->spec)) != section_digest(*installed);
}

void begin_edits(const Prefix& prefix, const LockedTarget& target,
                 const std::set<std::string>& packages, const Session& session) {
    for (const std::string& package : packages) {
        if (target.spec.build_of(package).editable) {
            throw Error(ErrorCode::usage, fmt::format("`{}` is installed as editable", package), {},
                        "edit the files in its own folder, and they take effect at once");
        }
    }
    if (!session.dry_run) {
        const FileLock lock = prefix.lock(session.reporter);
        open_for_editing(prefix, prefix.current().value(), packages);
    }
    session.on_step(fmt::format("{} {} for editing", session.dry_run ? "Would open" : "Opened",
                                quoted_in_words({packages.begin(), packages.end()})));
}

void undo_edits(const Prefix& prefix, std::set<std::string> packages, const fs::path& pack,
                const Session& session) {
    const std::string named = quoted_in_words({packages.begin(), packages.end()});
    const std::set<std::string> edited = edited_packages(prefix.path());
    std::erase_if(packages, [&](const auto& name) { return !edited.contains(name); });
    if (packages.empty()) {
        session.on_step(fmt::format("Kept {}, which is not open for editing", named));
        return;
    }
    if (!session.dry_run) {
        reinstall(prefix, packages, pack, session);
        session.reporter.end();
    }
    session.on_step(fmt::format("{} {} as locked", session.dry_run ? "Would restore" : "Restored",
                                quoted_in_words({packages.begin(), packages.end()})));
}

/// Hashes the environment at a prefix or in a generation's folder. Throws Error if there is none.
TreeReport hash_environment(const Prefix& prefix, const Session& session) {
    Reporter& reporter = session.reporter;
    const bool is_link = fs::is_symlink(prefix.path());
    if (!fs::is_directory(prefix.path()) || (!is_link && !has_generation_files(prefix.path()))) {
        throw Error(ErrorCode::not_found,
                    fmt::format("there is no environment at `{}`", prefix.path().string()), {},
                    "install it with `lockstep sync`");
    }
    // A sync may switch the link at any moment, and later remove the generation being read.
    while (true) {
        const fs::path folder = fs::canonical(prefix.path());
        TreeReport report = verify_generation(folder, reporter);
        if (report.problems.empty() || folder == fs::canonical(prefix.path())) {
            warn_if_moved(folder, reporter);
            // A single file has the digest and the files of its tree.
            const auto record = read_generation_record(folder);
            return report.problems.empty() && is_link && record && record->options.single_file &&
                           lies_where_made(folder, *record)
                       ? verify_generation(
                             unpacked(open_environment(prefix, session), session).folder, reporter)
                       : report;
        }
    }
}

/// `run` with other groups would otherwise go on trusting its damaged generation. Gives the
/// packages of such generations.
std::set<Sha256> give_up_damaged_asides(const Prefix& prefix, Reporter& reporter) {
    std::set<Sha256> packages;
    const FileLock lock = prefix.lock(reporter);
    for (const Prefix& aside : prefix.asides()) {
        const fs::path tree = aside.current_tree();
        if (aside.current() != prefix.current() &&
            std::ranges::count(verify_generation(tree, reporter).problems,
                               TreeProblem::Kind::changed, &TreeProblem::kind) > 0) {
            packages.merge(package_hashes(read_installed_target(tree).value_or(LockedTarget{})));
            aside.forget_aside();
            reporter.note(fmt::format("`{}`, which has other groups, is damaged; the next `run` "
                                      "with those installs it again",
                                      tree.string()));
        }
    }
    return packages;
}

void repair(const Prefix& prefix, const std::vector<TreeProblem>& problems, const fs::path& pack,
            const Session& session) {
    std::vector<DamagedPackage> evicted = reinstall(prefix, {}, pack, session);
    if (const auto others = give_up_damaged_asides(prefix, session.reporter); !others.empty()) {
        append_all(evicted, check_store(session.cache(), others, session.reporter).damaged);
    }
    session.reporter.end();
    if (!evicted.empty()) {
        session.on_step("Removed " + count_of(evicted.size(), "damaged package") +
                        " from the cache");
    }
    if (!problems.empty()) {
        session.on_step("Repaired " + count_of(problems.size(), "file"));
    }
    std::set<std::string> suspects;
    for (const TreeProblem& problem : problems) {
        if (problem.kind == TreeProblem::Kind::changed && !problem.package.empty()) {
            suspects.insert(problem.package);
        }
    }
    for (const CacheUser& user : cache_users(session.cache())) {
        const bool uses_evicted = std::ranges::any_of(
            evicted, [&](const auto& each) { return user.packages.contains(each.sha256); });
        if (user.prefix != prefix.path() && (uses_evicted || !suspects.empty()) &&
            has_changed_files(user.prefix, suspects, evicted)) {
            const std::string other = user.prefix.string();
            session.reporter.warning(
                fmt::format("`{}` shares a damaged file", other),
                fmt::format("mend it with `lockstep verify --repair --prefix {}`",
                            shell_quote(other)));
        }
    }
}

} // namespace

VerifyOutcome
verify_environment(const VerifyOptions& options, const Session& session,
                   const std::function<void(const std::vector<TreeProblem>&)>& on_found) {
    if (!options.pack.empty() && !options.repair) {
        throw Error(ErrorCode::usage, "`--from` needs `--repair`", {},
                    "to check a pack, run `lockstep sync --dry-run --from FILE`");
    }
    const Prefix prefix = installed_prefix({.prefix = options.prefix}, session);
    if (const auto project = session.try_project();
        project && options.prefix.empty() && lags_behind(*project, prefix)) {
        session.reporter.warning("the lock has changed since this environment was installed; "
                                 "checking it against the old one",
                                 "`lockstep sync` installs the new one");
    }
    VerifyOutcome outcome{prefix.path(), hash_environment(prefix, session)};
    session.reporter.end();
    on_found(outcome.report.problems);
    if (options.repair && !session.dry_run) {
        std::ranges::remove_copy(outcome.report.problems, std::back_inserter(outcome.repaired),
                                 TreeProblem::Kind::edited, &TreeProblem::kind);
        repair(prefix, outcome.repaired, options.pack, session);
        if (!outcome.repaired.empty()) {
            if (Environment mended = open_environment(prefix, session); mended.is_single_file) {
                tidy_node_copy(unpacked(std::move(mended), session).folder, session.reporter);
            }
            outcome.report = hash_environment(prefix, session);
        }
    }
    return outcome;
}

EditOutcome edit_packages(const EditOptions& options, const Session& session) {
    const Prefix prefix = installed_prefix({.prefix = options.prefix}, session);
    const Environment environment = open_environment(prefix, session);
    if (environment.is_single_file) {
        throw Error(
            ErrorCode::unsupported, "an environment in a single file cannot be edited", {},
            "set `layout = \"tree\"`, or for now run `export LOCKSTEP_LAYOUT=tree; lockstep sync`");
    }
    const LockedTarget& target = environment.target;
    prefix.current(); // refuses an image's folder
    EditOutcome outcome{.prefix = prefix.path()};
    std::set<std::string> named;
    for (const std::string& name : options.packages) {
        named.merge(packages_named(target, name));
    }
    if (options.undo) {
        undo_edits(prefix, named, options.pack, session);
    } else {
        begin_edits(prefix, target, named, session);
        for (const std::string& place : code_places(prefix.path(), named)) {
            outcome.places.push_back((prefix.path() / place).string());
        }
    }
    outcome.edited = edited_packages(prefix.path());
    return outcome;
}

} // namespace lockstep
