#include "cli/render/sync.hpp"

#include "base/text.hpp"
#include "compare/diff/snapshot.hpp"
#include "project/environment/installed.hpp"

#include <fmt/format.h>

namespace lockstep::cli {
namespace {

using Action = InstallOutcome::Action;

void report_change(Console& console, const InstalledChange& change) {
    const auto [before, after] = change;
    if (before == nullptr) {
        console.status_line(fmt::format("+ {} {}", after->name, after->version),
                            Console::Style::green);
    } else if (after == nullptr) {
        console.status_line(fmt::format("- {} {}", before->name, before->version),
                            Console::Style::red);
    } else if (before->version != after->version) {
        console.status_line(
            fmt::format("~ {} {} -> {}", after->name, before->version, after->version),
            Console::Style::yellow);
    } else {
        console.status_line(fmt::format("~ {} {}, now from {}", after->name, after->version,
                                        diff::file_of(*after).name),
                            Console::Style::yellow);
    }
}

std::string sync_headline(const Invocation& invocation, const SyncOutcome& outcome) {
    const LockedTarget& target = outcome.environment.target;
    const std::string packages = count_of(target.packages.size(), "package");
    const std::string part = part_in_words(target.spec);
    const Environment& environment = outcome.environment;
    const std::string prefix =
        shown_path(environment.aside ? environment.folder : environment.prefix);
    const bool restored = outcome.install.action == Action::restored;
    if (outcome.install.action == Action::none) {
        const std::string& reason = outcome.choice.reason;
        return fmt::format("Up-to-date: `{}` has the {} of {}{}", prefix, packages, part,
                           reason.empty() ? "" : fmt::format(" ({})", reason));
    }
    if (invocation.dry_run) {
        return fmt::format("Would {} {} of {} at `{}`", restored ? "restore" : "install", packages,
                           part, prefix);
    }
    return fmt::format("{} {} of {} at `{}` in {}", restored ? "Restored" : "Installed", packages,
                       part, prefix, invocation.console.elapsed());
}

std::string effort(const SyncOutcome& outcome, bool dry_run) {
    const TreeSummary& summary = outcome.install.summary;
    std::string downloads =
        outcome.from_pack
            ? fmt::format("{} ({}) {} from the pack",
                          count_of(summary.downloaded_packages, "package"),
                          format_size(summary.downloaded_bytes), dry_run ? "to take" : "taken")
            : downloads_in_words(summary.downloaded_packages, summary.downloaded_bytes, dry_run);
    if (outcome.from_pack && summary.downloaded_packages == 0) {
        downloads = "nothing to unpack";
    }
    if (dry_run) {
        return downloads;
    }
    if (outcome.environment.is_single_file) {
        return fmt::format("{}; one file of {}, which each machine unpacks when a program starts",
                           downloads, format_size(summary.bytes));
    }
    const char* const how = summary.link_mode == LinkMode::hardlink  ? "linked"
                            : summary.link_mode == LinkMode::reflink ? "cloned"
                                                                     : "copied";
    return fmt::format("{}; {} ({}) {} from the cache", downloads, count_of(summary.files, "file"),
                       format_size(summary.bytes), how);
}

void report_footprint(Console& console, const Footprint& footprint, bool compiles) {
    const auto say = [&](const std::string& line) {
        console.status_line(line, Console::Style::dim);
    };
    if (footprint.inodes > 0) {
        say(fmt::format("{}{} in {}, of which hard links to the cache save all but {}",
                        footprint.uncounted_packages > 0 || compiles ? "at least " : "",
                        format_size(footprint.bytes), count_of(footprint.inodes, "inode"),
                        footprint.own_inodes));
    }
    if (footprint.uncounted_packages > 0) {
        say(fmt::format("the bytes and inodes of {} are not known before `lockstep "
                        "fetch`, nor those of a source package before it is built",
                        count_of(footprint.uncounted_packages, "package")));
    }
    if (compiles) {
        say("bytecode is not counted");
    }
}

void report_collection(Console& console, const Collection& collection) {
    if (collection.removed > 0) {
        console.status(fmt::format("Removed {}", count_of(collection.removed, "old generation")));
    }
    if (const std::vector<std::string>& holders = collection.holders; !holders.empty()) {
        const std::size_t most_named = holders.size() > 8 ? 7 : 8;
        console.note(fmt::format("old generations are kept for {}, which may be using them; if "
                                 "nothing runs there, `lockstep sync --clean --force` removes them",
                                 list_first_in_words(holders, most_named, "other")));
    }
}

Json version_of(const LockedPackage* package) {
    return package != nullptr ? Json(package->version.str()) : Json();
}

} // namespace

void report_sync(Invocation& invocation, const SyncOutcome& outcome) {
    Console& console = invocation.console;
    const InstallOutcome& install = outcome.install;
    console.end();
    console.status(sync_headline(invocation, outcome));
    // On a first install, the list would only repeat `lockstep list`.
    if (install.action != Action::none &&
        (install.replaced || invocation.dry_run || console.verbose)) {
        for (const InstalledChange& change :
             installed_changes(install.replaced, outcome.environment.target)) {
            report_change(console, change);
        }
    }
    if (install.action == Action::built) {
        console.status_line(effort(outcome, invocation.dry_run), Console::Style::dim);
    }
    if (outcome.footprint) {
        report_footprint(console, *outcome.footprint, outcome.compiles);
    }
    report_collection(console, outcome.collection);
}

Json sync_summary(const SyncOutcome& outcome) {
    const InstallOutcome& install = outcome.install;
    Json::Array changes;
    if (install.action != Action::none) {
        for (const auto [before, after] :
             installed_changes(install.replaced, outcome.environment.target)) {
            const LockedPackage& package = after != nullptr ? *after : *before;
            changes.emplace_back(Json::Object{{"name", package.name.str()},
                                              {"kind", to_string(package.kind())},
                                              {"old", version_of(before)},
                                              {"new", version_of(after)}});
        }
    }
    const char* const action = install.action == Action::built      ? "installed"
                               : install.action == Action::restored ? "restored"
                                                                    : "none";
    Json summary = Json::Object{
        {"target", outcome.choice.name},
        {"reason", outcome.choice.reason.empty() ? "asked for by name" : outcome.choice.reason},
        {"prefix", outcome.environment.prefix.string()},
        {"generation", outcome.environment.folder.string()},
        {"groups", outcome.environment.target.spec.default_groups},
        {"action", action},
        {"packages", outcome.environment.target.packages.size()},
        {"changes", changes},
        {"downloaded_packages", install.summary.downloaded_packages},
        {"downloaded_bytes", install.summary.downloaded_bytes},
    };
    if (const auto& footprint = outcome.footprint) {
        summary.set("footprint",
                    Json::Object{{"bytes", footprint->bytes},
                                 {"inodes", footprint->inodes},
                                 {"own_inodes", footprint->own_inodes},
                                 {"uncounted_packages", footprint->uncounted_packages}});
    }
    return summary;
}

std::string downloads_in_words(std::size_t packages, std::uint64_t bytes, bool dry_run) {
    return packages == 0 ? "nothing to download"
                         : fmt::format("{} ({}) {}", count_of(packages, "package"),
                                       format_size(bytes), dry_run ? "to download" : "downloaded");
}

} // namespace lockstep::cli
