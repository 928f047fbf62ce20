#include "install/installer.hpp"

#include "base/interrupt.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "install/build/build_tree.hpp"
#include "install/environment/cache_users.hpp"
#include "install/environment/edits.hpp"
#include "install/environment/generation.hpp"
#include "install/environment/removal.hpp"
#include "install/environment/start_file.hpp"
#include "install/environment/startup_hook.hpp"
#include "install/plan/choices.hpp"
#include "install/store/maintenance.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <set>
#include <unistd.h>

namespace lockstep {
namespace {

void refuse_nesting(const Prefix& prefix) {
    for (fs::path outer = prefix.path().parent_path(); outer.has_relative_path();
         outer = outer.parent_path()) {
        if (has_generation_files(outer)) {
            throw Error(ErrorCode::conflict,
                        fmt::format("cannot install inside the environment `{}`", outer.string()),
                        {"a later sync removes that folder"},
                        "name a path outside it with `--prefix`");
        }
    }
}

/// One install, under the prefix's lock.
class Installer {
public:
    Installer(const InstallRequest& request, const PackageSupply& supply)
        : request_(request), prefix_(request.prefix), supply_(supply),
          digest_(generation_digest(request.target, request.options)),
          remover_(prefix_, supply.variables, supply.reporter) {}

    InstallOutcome run() {
        const auto before = prefix_.current();
        const auto mains = prefix_.main().current();
        const std::string proper = Prefix::generation_name(digest_);
        if (request_.repair && !Prefix::are_twins(before.value_or(""), proper)) {
            throw Error(ErrorCode::conflict,
                        fmt::format("`{}` was replaced while it was being checked",
                                    prefix_.path().string()),
                        {}, "run the command again");
        }
        outcome_.replaced = read_installed_target(prefix_.current_tree());
        clear_leftovers();
        std::string generation = advance();
        if (before == proper && generation != proper) {
            generation = advance();
        }
        const bool was_mains = prefix_.aside_options() && generation == mains;
        if (generation != before && !was_mains && outcome_.action == InstallOutcome::Action::none) {
            outcome_.action = InstallOutcome::Action::restored;
        }
        outcome_.folder = prefix_.folder(generation);
        return std::move(outcome_);
    }

private:
    /// Frees the space of unfinished generations before more is taken.
    void clear_leftovers() {
        remover_.clear_leftovers();
        std::vector<std::string> unfinished = old_generations(prefix_, Keep::used);
        std::erase_if(unfinished, [this](const std::string& generation) {
            return !is_scrap(prefix_.folder(generation));
        });
        remover_.remove_unused(unfinished);
    }

    /// Switches to the first generation of the digest that is sound or can be made.
    std::string advance() {
        for (unsigned spare = 0;; ++spare) {
            const std::string generation = Prefix::generation_name(digest_, spare);
            if (provide(generation)) {
                check_interrupt();
                if (request_.sets_groups) {
                    prefix_.set_group_options(request_.group_options.value_or(""));
                }
                if (const auto current = prefix_.current(); generation != current) {
                    if (current) {
                        carry_edits(prefix_, *current, generation, request_.ended_edits,
                                    supply_.reporter);
                    }
                    set_generation_time(prefix_.folder(generation));
                    prefix_.switch_to(generation);
                }
                return generation;
            }
        }
    }

    bool provide(const std::string& generation) {
        if (prefix_.owns(generation)) {
            if (!rejected_.contains(generation) && is_sound(generation)) {
                const TreeRequest request = tree_request(generation);
                if (!has_startup_files(prefix_, generation, request)) {
                    write_startup_files(prefix_, generation, request, request.prefix, supply_);
                }
                speed_up(generation, request, {});
                return true;
            }
            rejected_.insert(generation);
        } else if (prefix_.is_taken(generation)) {
            return false;
        }
        if (generation == prefix_.current() || generation == prefix_.main().current() ||
            (prefix_.owns(generation) && !remover_.try_remove(generation))) {
            return false;
        }
        rejected_.erase(generation);
        build_making_room(generation);
        made_.insert(generation);
        return true;
    }

    void speed_up(const std::string& generation, const TreeRequest& tree,
                  const fs::path& draft) const {
        provide_derived_files({prefix_, generation, tree, draft, request_.bytecode},
                              request_.stages, supply_);
    }

    bool is_sound(const std::string& generation) {
        const fs::path folder = prefix_.folder(generation);
        const auto record = read_generation_record(folder);
        if (!record || record->digest != digest_ || !seems_intact(folder, *record) ||
            (request_.link_mode != LinkMode::automatic &&
             request_.link_mode != prefix_.link_mode(generation))) {
            return false;
        }
        if (made_.contains(generation)) {
            return true;
        }
        const bool is_current = generation == prefix_.current();
        if (std::ranges::any_of(edited_packages(folder), [this](const std::string& package) {
                return request_.ended_edits.contains(package);
            })) {
            return false;
        }
        const bool serves_other_groups =
            contains(prefix_.all_current(), generation) && edited_packages(folder).empty();
        if ((is_current || serves_other_groups) && !request_.repair) {
            return is_whole(folder);
        }
        TreeReport report = verify_generation(folder, supply_.reporter);
        // These can be made again without the rest.
        for (const char* name : {bytecode_file_name, start_file_name}) {
            if (std::erase_if(report.problems,
                              [name](const TreeProblem& each) { return each.path == name; }) > 0) {
                remove_tree(folder / name);
                set_generation_time(folder);
            }
        }
        // What the user has saved in a generation is no reason not to go back to it.
        std::erase_if(report.problems, [&](const TreeProblem& problem) {
            return problem.kind == TreeProblem::Kind::edited
                       ? is_current
                       : problem.kind == TreeProblem::Kind::extra && !request_.repair;
        });
        if (!report.problems.empty() && !request_.repair) {
            supply_.reporter.note(
                fmt::format("`{}` has been changed since it was installed, so it is not reused",
                            folder.string()));
            // An edit through a hard link has reached the cache too, perhaps with its time kept.
            check_store(supply_.cache, package_hashes(request_.target), supply_.reporter);
        }
        return report.problems.empty();
    }

    bool is_whole(const fs::path& folder) const {
        const std::vector<std::string> missing = quick_check_generation(folder).missing;
        if (!missing.empty()) {
            supply_.reporter.note(
                fmt::format("{} {} gone from the environment, so it is installed again",
                            list_first_in_words(each_in_backticks(missing), 1, "other path"),
                            missing.size() == 1 ? "has" : "have"));
        }
        return missing.empty();
    }

    void build_making_room(const std::string& generation) {
        try {
            build(generation);
        } catch (const Error& error) {
            if (error.code() != ErrorCode::no_space ||
                remover_.remove_unused(old_generations(prefix_, Keep::used)) == 0) {
                throw;
            }
            supply_.reporter.note("out of space; trying again without the older generations");
            build(generation);
        }
    }

    TreeRequest tree_request(const std::string& generation) const {
        return {request_.target, prefix_.folder(generation), request_.options, prefix_.path()};
    }

    /// The tree is made aside, since a tool may have recorded its path. Link scripts need that
    /// path.
    void build(const std::string& generation) {
        const TreeRequest request = tree_request(generation);
        const bool in_place =
            !request.options.single_file && !choices_of(request).allow_link_scripts.empty();
        try {
            fs::path tree = prefix_.begin(generation, request_.link_mode);
            if (in_place) {
                mark_scrap(tree);
                prefix_.publish(generation);
                tree = request.prefix;
            }
            TreeSummary summary = request_.fill
                                      ? request_.fill(request, tree)
                                      : build_tree(request, tree, request_.link_mode, supply_);
            summary.downloaded_packages += outcome_.summary.downloaded_packages;
            summary.downloaded_bytes += outcome_.summary.downloaded_bytes;
            ::unlink(shared_sources_file(prefix_, generation).c_str());
            write_startup_files(prefix_, generation, request, tree, supply_);
            mark_complete(request, tree);
            // This comes last, since an install can do without it where space is short.
            speed_up(generation, request, tree);
            if (!in_place) {
                prefix_.publish(generation);
            }
            outcome_.summary = summary;
            outcome_.action = InstallOutcome::Action::built;
        } catch (...) {
            prefix_.abandon(generation);
            throw;
        }
    }

    const InstallRequest& request_;
    const Prefix& prefix_;
    const PackageSupply& supply_;
    Sha256 digest_;
    Remover remover_;
    std::set<std::string> rejected_;
    std::set<std::string> made_;
    InstallOutcome outcome_;
};

} // namespace

bool lacks_derived_files(const BytecodeFileRequest& request, bool stages) {
    return lacks_bytecode_file(request) ||
           (stages && lacks_start_file(request.tree, request.folder()));
}

void provide_derived_files(const BytecodeFileRequest& request, bool stages,
                           const PackageSupply& supply) {
    if (lacks_bytecode_file(request)) {
        write_bytecode_file(request, supply);
    }
    if (stages && lacks_start_file(request.tree, request.folder())) {
        write_start_file(request.prefix, request.tree, request.folder(), supply.reporter);
    }
}

InstallOutcome install_environment(const InstallRequest& request, const PackageSupply& supply) {
    request.prefix.main().current(); // refuses a foreign path before anything is made beside it
    refuse_nesting(request.prefix);
    const FileLock lock = request.prefix.lock(supply.reporter);
    const CacheUse use(supply.cache, request.prefix, request.target, supply.reporter);
    InstallRequest settled = request;
    if (request.group_options && !request.sets_groups) {
        // The sync that held the lock may have given the prefix other groups.
        settled.prefix = request.prefix.for_groups(*request.group_options);
    }
    return Installer(settled, supply).run();
}

} // namespace lockstep
