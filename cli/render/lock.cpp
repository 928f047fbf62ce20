#include "cli/render/lock.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "cli/render/comparison.hpp"
#include "compare/diff/snapshot.hpp"
#include "project/project.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::cli {
namespace {

std::uint64_t download_size(const LockedTarget& target) {
    std::uint64_t size = target.libm ? diff::file_of(*target.libm).size : 0;
    for (const LockedPackage& package : target.packages) {
        size += diff::file_of(package).size;
    }
    return size;
}

std::vector<std::vector<std::string>> target_table(const Lock& lock) {
    const bool with_torch = std::ranges::any_of(lock.targets, [](const auto& target) {
        return installer_of(target.packages, "torch") != nullptr;
    });
    std::vector<std::vector<std::string>> rows{
        {"target", "platform", "python", "torch", "backend", "source", "packages", "download"}};
    for (const LockedTarget& target : lock.targets) {
        const LockedPackage* torch = installer_of(target.packages, "torch");
        rows.push_back({target.spec.name, to_string(target.spec.facts.platform),
                        python_or_blank(target), torch != nullptr ? torch->version.str() : "",
                        target.torch_backend, torch != nullptr ? torch->source.str() : "",
                        std::to_string(target.packages.size()),
                        format_size(download_size(target))});
    }
    for (auto& row : rows) {
        row.erase(row.begin() + 3, row.begin() + (with_torch ? 3 : 6));
        std::replace(row.begin(), row.end(), std::string(), std::string("-"));
    }
    return rows;
}

void print_build_changes(Console& console, const LockedTarget& before, const LockedTarget& after) {
    for (const LockedPackage& package : after.packages) {
        const auto is_same_but_for_environment = [&](const LockedPackage& old) {
            return old.name == package.name && old.kind() == package.kind() &&
                   old.version == package.version &&
                   old.build_packages() != package.build_packages();
        };
        if (package.is_source() &&
            std::ranges::any_of(before.packages, is_same_but_for_environment)) {
            console.status(fmt::format("Changed the build environment of `{}` in target `{}`",
                                       package.name, after.spec.name));
        }
    }
}

/// Uses only what the two locks record, so that it costs no further solve.
void print_changes(Console& console, const Lock& previous, const Lock& lock) {
    const auto old_lock = std::make_shared<const Lock>(previous);
    const auto new_lock = std::make_shared<const Lock>(lock);
    for (const LockedTarget& before : previous.targets) {
        const LockedTarget* after = lock.find(before.spec.name);
        if (after == nullptr) {
            console.status(fmt::format("Dropped target `{}`", before.spec.name));
            continue;
        }
        if (after->libm && after->libm != before.libm) {
            console.status(fmt::format("Locked the libm of glibc {} in target `{}`",
                                       after->libm->version.str(), before.spec.name));
        }
        if (before.packages == after->packages) {
            continue;
        }
        const diff::Comparison comparison =
            diff::compare({.label = "old", .target = before, .lock = old_lock},
                          {.label = "new", .target = *after, .lock = new_lock});
        if (!comparison.changes.empty()) {
            const std::string size = signed_size(comparison.size_change());
            console.status(fmt::format("Changed {} in target `{}`{}",
                                       count_of(comparison.changes.size(), "package"),
                                       before.spec.name, size.empty() ? "" : ", download " + size));
            print_short_comparison(console, comparison);
        }
        print_build_changes(console, before, *after);
    }
}

void print_merge(Console& console, const LockOutcome& outcome, bool dry_run) {
    const MergeReport& merge = outcome.merge.value();
    for (const auto& [change, targets] : merge.losses) {
        const std::string place =
            (change.built_for.empty() ? "" : " for building " + change.built_for) +
            (targets.size() == outcome.lock.targets.size() ? ""
                                                           : " in " + targets_in_words(targets));
        console.warning(
            fmt::format("the merge gives up {} {} for {}{}, because {}", change.name, change.lost,
                        change.kept, place, change.cause),
            change.upgrade.empty()
                ? ""
                : fmt::format(
                      "`lockstep lock --upgrade-package {}` takes it if the manifest allows",
                      shell_quote(change.upgrade)));
    }
    if (!dry_run) {
        console.status(
            merge.is_from_git
                ? "Merged both sides of lockstep.lock; `git add` it to go on"
                : "Merged both sides of lockstep.lock, as its conflict markers had them");
    }
}

Json merge_as_json(const MergeReport& merge) {
    const auto losses = transformed(merge.losses, [](const MergeLoss& loss) -> Json {
        return Json::Object{{"name", loss.change.name},
                            {"version", loss.change.lost},
                            {"kept", loss.change.kept},
                            {"targets", loss.targets},
                            {"built_for", text_or_null(loss.change.built_for)},
                            {"cause", loss.change.cause}};
    });
    return Json::Object{{"given_up", losses}};
}

} // namespace

std::string package_label(const LockedPackage& package) {
    const std::string label = fmt::format("{} {}", package.name, package.version);
    return package.kind() == PackageKind::wheel
               ? label
               : fmt::format("{} ({})", label, to_string(package.kind()));
}

void report_lock(Invocation& invocation, const LockOutcome& outcome, Differences shown) {
    Console& console = invocation.console;
    if (outcome.changed && outcome.previous) {
        print_changes(console, *outcome.previous, outcome.lock);
    }
    if (!outcome.changed) {
        console.status("Checked lockstep.lock: it is up to date");
    } else if (invocation.dry_run) {
        console.status(
            fmt::format("Solved {}, and wrote nothing", count_of(outcome.solved.size(), "target")));
    } else if (outcome.solved.empty()) {
        console.status("Updated lockstep.lock");
    } else {
        const std::size_t kept = outcome.lock.targets.size() - outcome.solved.size();
        console.status(fmt::format(
            "Locked {} in {}{}", count_of(outcome.solved.size(), "target"), console.elapsed(),
            kept > 0 ? fmt::format(", and kept {}", count_of(kept, "other")) : ""));
    }
    console.status_table(target_table(outcome.lock));
    for (const std::string& name : outcome.solved) {
        if (const std::string& reason = outcome.lock.find(name)->torch_backend_reason;
            !reason.empty()) {
            console.note(fmt::format("{}: {}", name, reason));
        }
    }
    print_alignment(console, outcome.alignment, shown);
    if (outcome.merge) {
        print_merge(console, outcome, invocation.dry_run);
    }
}

Json lock_summary(const LockOutcome& outcome) {
    Json::Array targets;
    for (const LockedTarget& target : outcome.lock.targets) {
        const LockedPackage* torch = installer_of(target.packages, "torch");
        Json torch_facts;
        if (torch != nullptr) {
            torch_facts = Json::Object{{"version", torch->version.str()},
                                       {"source", torch->source.str()},
                                       {"backend", target.torch_backend},
                                       {"reason", target.torch_backend_reason}};
        }
        targets.emplace_back(Json::Object{{"name", target.spec.name},
                                          {"platform", to_string(target.spec.facts.platform)},
                                          {"python", python_or_blank(target)},
                                          {"solved", contains(outcome.solved, target.spec.name)},
                                          {"packages", target.packages.size()},
                                          {"download_size", download_size(target)},
                                          {"torch", torch_facts}});
    }
    return Json::Object{{"changed", outcome.changed},
                        {"targets", targets},
                        {"differences", differences_as_json(outcome.alignment)},
                        {"held_back", held_back_as_json(outcome.alignment)},
                        {"merge", outcome.merge ? merge_as_json(*outcome.merge) : Json()}};
}

Json change_summary(const ChangeOutcome& outcome) {
    return Json::Object{{"manifest", outcome.manifest.string()},
                        {"changed", outcome.changed},
                        {"lock", outcome.lock ? lock_summary(*outcome.lock) : Json()}};
}

} // namespace lockstep::cli
