#include "install/environment/installer.hpp"

#include "base/interrupt.hpp"
#include "base/process_mark.hpp"
#include "base/text.hpp"
#include "install/environment/cache_users.hpp"
#include "install/environment/generation.hpp"
#include "install/store/maintenance.hpp"

#include <algorithm>
#include <array>
#include <fmt/format.h>
#include <set>
#include <unistd.h>

namespace lockstep {
namespace {

bool try_remove(const Prefix& prefix, const std::string& generation, Reporter& reporter) {
    try {
        prefix.remove(generation);
        return true;
    } catch (const Error& error) {
        reporter.warning(fmt::format("{}: {}", error.what(), join(error.causes(), ": ")),
                         "the next `lockstep sync` tries again");
        return false;
    }
}

/// The generations that nothing needs. Leases are read after the link, as Prefix::lease requires.
std::vector<std::string> unneeded(const Prefix& prefix, bool keep_previous) {
    std::vector<std::string> generations = prefix.generations();
    std::erase(generations, prefix.current().value_or(""));
    if (keep_previous) {
        std::erase(generations, prefix.previous());
    }
    for (const Lease& lease : prefix.leases()) {
        std::erase(generations, lease.generation);
    }
    return generations;
}

std::size_t remove_all(const Prefix& prefix, const std::vector<std::string>& generations,
                       Reporter& reporter) {
    std::size_t removed = 0;
    for (const std::string& generation : generations) {
        check_interrupt();
        reporter.detail(fmt::format("removing `{}`", prefix.folder(generation).string()));
        removed += try_remove(prefix, generation, reporter) ? 1 : 0;
    }
    return removed;
}

std::vector<std::string> hosts_keeping_old_generations(const Prefix& prefix) {
    std::set<std::string> hosts;
    const std::array<std::string, 2> recent{prefix.current().value_or(""), prefix.previous()};
    for (const Lease& lease : prefix.leases()) {
        if (!lease.local && std::ranges::count(recent, lease.generation) == 0 &&
            prefix.owns(lease.generation)) {
            hosts.insert(host_of(lease.holder));
        }
    }
    return {hosts.begin(), hosts.end()};
}

void refuse_nesting(const Prefix& prefix) {
    for (fs::path outer = prefix.path().parent_path(); outer.has_relative_path();
         outer = outer.parent_path()) {
        if (has_generation_files(outer)) {
            throw Error(ErrorCode::conflict,
                        fmt::format("cannot install inside the environment `{}`", outer.string()),
                        {"a later sync removes that folder with all that is in it"},
                        "name a path outside it with `--prefix`");
        }
    }
}

/// One install, under the prefix's lock.
class Installer {
public:
    Installer(const InstallRequest& request, const PackageSupply& supply)
        : request_(request), prefix_(request.prefix), supply_(supply),
          digest_(generation_digest(request.target, request.options)) {}

    InstallOutcome run() {
        const auto before = prefix_.current();
        const std::string proper = Prefix::generation_name(digest_);
        if (request_.repair && !Prefix::are_twins(before.value_or(""), proper)) {
            throw Error(ErrorCode::conflict,
                        fmt::format("`{}` was replaced while it was being checked",
                                    prefix_.path().string()),
                        {}, "run the command again");
        }
        outcome_.replaced = before ? read_installed_target(prefix_.folder(*before)) : std::nullopt;
        clear_leftovers();
        std::string generation = advance();
        if (before == proper && generation != proper) {
            generation = advance();
        }
        // Leases may keep a rejected generation for long; spare later runs the hashing.
        for (const std::string& rejected : rejected_) {
            mark_incomplete(prefix_.folder(rejected));
        }
        if (!request_.lease_holder.empty()) {
            prefix_.lease(generation, request_.lease_holder);
        }
        if (generation != before && outcome_.action == InstallOutcome::Action::none) {
            outcome_.action = InstallOutcome::Action::restored;
        }
        outcome_.folder = prefix_.folder(generation);
        return std::move(outcome_);
    }

private:
    /// Frees the space of unfinished generations before more is taken.
    void clear_leftovers() const {
        std::vector<std::string> leftovers = unneeded(prefix_, false);
        std::erase_if(leftovers, [this](const std::string& generation) {
            return read_generation_record(prefix_.folder(generation)).has_value();
        });
        remove_all(prefix_, leftovers, supply_.reporter);
    }

    /// Switches to the first generation of the digest that is sound or can be made.
    std::string advance() {
        for (unsigned spare = 0;; ++spare) {
            const std::string generation = Prefix::generation_name(digest_, spare);
            if (provide(generation)) {
                check_interrupt();
                if (generation != prefix_.current()) {
                    reset_folder_time(prefix_.folder(generation));
                    prefix_.switch_to(generation);
                }
                return generation;
            }
        }
    }

    bool provide(const std::string& generation) {
        if (prefix_.owns(generation)) {
            if (!rejected_.contains(generation) && is_sound(generation)) {
                return true;
            }
            rejected_.insert(generation);
        } else if (fs::exists(fs::symlink_status(prefix_.folder(generation)))) {
            return false;
        }
        // Even with its folder gone, the link would show a half-made tree.
        if (generation == prefix_.current() ||
            (prefix_.owns(generation) && prefix_.is_leased(generation)) ||
            !try_remove(prefix_, generation, supply_.reporter)) {
            return false;
        }
        rejected_.erase(generation);
        build_making_room(generation);
        made_.insert(generation);
        return true;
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
        if (generation == prefix_.current() && !request_.repair) {
            return is_whole(folder);
        }
        const TreeReport report = verify_generation(folder, supply_.reporter);
        if (!report.problems.empty() && !request_.repair) {
            supply_.reporter.note(
                fmt::format("`{}` has been changed since it was installed, so it is not reused",
                            folder.string()));
            // An edit through a hard link has reached the cache too, perhaps with its time kept.
            check_store(supply_.cache_dir, package_hashes(request_.target), supply_.reporter);
        }
        return report.problems.empty();
    }

    bool is_whole(const fs::path& folder) const {
        const std::vector<std::string> missing = glance_at_generation(folder).missing;
        if (!missing.empty()) {
            supply_.reporter.note(fmt::format(
                "`{}`{} {} gone from the environment, so it is installed again", missing.front(),
                missing.size() == 1 ? "" : " and " + count_of(missing.size() - 1, "other path"),
                missing.size() == 1 ? "has" : "have"));
        }
        return missing.empty();
    }

    void build_making_room(const std::string& generation) {
        try {
            build(generation);
        } catch (const Error& error) {
            // These would go after the switch anyway.
            if (error.code() != ErrorCode::no_space ||
                remove_all(prefix_, unneeded(prefix_, false), supply_.reporter) == 0) {
                throw;
            }
            supply_.reporter.note("out of space; trying again without the older generations");
            build(generation);
        }
    }

    void build(const std::string& generation) {
        const TreeRequest tree{request_.target, prefix_.folder(generation), request_.options};
        try {
            prefix_.create(generation, request_.link_mode);
            TreeSummary summary = build_tree(tree, tree.prefix, request_.link_mode, supply_);
            summary.downloaded_packages += outcome_.summary.downloaded_packages;
            summary.downloaded_bytes += outcome_.summary.downloaded_bytes;
            mark_complete(tree);
            outcome_.summary = summary;
            outcome_.action = InstallOutcome::Action::built;
        } catch (...) {
            try_remove(prefix_, generation, supply_.reporter);
            throw;
        }
    }

    const InstallRequest& request_;
    const Prefix& prefix_;
    const PackageSupply& supply_;
    Sha256 digest_;
    std::set<std::string> rejected_;
    std::set<std::string> made_;
    InstallOutcome outcome_;
};

} // namespace

InstallOutcome install_environment(const InstallRequest& request, const PackageSupply& supply) {
    request.prefix.current(); // refuses a foreign path before anything is made beside it
    refuse_nesting(request.prefix);
    const FileLock lock = request.prefix.lock(supply.reporter);
    const CacheUse use(supply.cache_dir, request.prefix, request.target, supply.reporter);
    InstallOutcome outcome = Installer(request, supply).run();
    remove_all(request.prefix, unneeded(request.prefix, true), supply.reporter);
    return outcome;
}

Collection collect_generations(const Prefix& prefix, Keep keep, Reporter& reporter) {
    Collection collection;
    const bool writable = ::access(prefix.path().parent_path().c_str(), W_OK) == 0;
    if (keep == Keep::running) {
        const FileLock lock = prefix.lock(reporter);
        for (const Lease& lease : prefix.leases()) {
            if (!lease.local && lease.generation != prefix.current()) {
                prefix.forget(lease);
            }
        }
        collection.removed = remove_all(prefix, unneeded(prefix, false), reporter);
    } else if (writable && !unneeded(prefix, true).empty()) {
        if (const auto lock = prefix.try_lock()) {
            collection.removed = remove_all(prefix, unneeded(prefix, true), reporter);
        }
    }
    collection.hosts = hosts_keeping_old_generations(prefix);
    return collection;
}

} // namespace lockstep
