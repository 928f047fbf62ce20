#include "cli/environments.hpp"

#include "base/text.hpp"
#include "cli/build_host.hpp"
#include "cli/lock_report.hpp"
#include "project/sync_changes.hpp"

#include "project/locked_fields.hpp"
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
                                        file_or_blank(*after).name),
                            Console::Style::yellow);
    }
}

std::string headline(const Invocation& invocation, const SyncOutcome& outcome) {
    const LockedTarget& target = outcome.environment.target;
    const std::string packages = count_of(target.packages.size(), "package");
    const std::string prefix = shown_path(outcome.environment.prefix);
    const bool restored = outcome.install.action == Action::restored;
    if (outcome.install.action == Action::none) {
        const std::string& reason = outcome.choice.reason;
        return fmt::format("Up-to-date: `{}` has the {} of target `{}`{}", prefix, packages,
                           target.spec.name, reason.empty() ? "" : fmt::format(" ({})", reason));
    }
    if (invocation.dry_run) {
        return fmt::format("Would {} {} of target `{}` at `{}`", restored ? "restore" : "install",
                           packages, target.spec.name, prefix);
    }
    return fmt::format("{} {} of target `{}` at `{}` in {}", restored ? "Restored" : "Installed",
                       packages, target.spec.name, prefix, invocation.console().elapsed());
}

std::string effort(const SyncOutcome& outcome, bool dry_run) {
    const TreeSummary& summary = outcome.install.summary;
    std::string downloads =
        outcome.delivered
            ? fmt::format("{} ({}) {} from the pack",
                          count_of(summary.downloaded_packages, "package"),
                          format_size(summary.downloaded_bytes), dry_run ? "to take" : "taken")
            : downloads_in_words(summary.downloaded_packages, summary.downloaded_bytes, dry_run);
    if (outcome.delivered && summary.downloaded_packages == 0) {
        downloads = "nothing to unpack";
    }
    if (dry_run) {
        return downloads;
    }
    const char* const how = summary.link_mode == LinkMode::hardlink  ? "linked"
                            : summary.link_mode == LinkMode::reflink ? "cloned"
                                                                     : "copied";
    return fmt::format("{}; {} ({}) {} from the cache", downloads, count_of(summary.files, "file"),
                       format_size(summary.bytes), how);
}

void report_footprint(Invocation& invocation, const Footprint& footprint) {
    std::vector<std::string> lines;
    const bool compiles = invocation.has("--compile");
    if (footprint.inodes > 0) {
        lines.push_back(fmt::format("{}{} in {}, of which hard links to the cache save all but {}",
                                    footprint.uncounted_packages > 0 || compiles ? "at least " : "",
                                    format_size(footprint.bytes),
                                    count_of(footprint.inodes, "inode"), footprint.own_inodes));
    }
    if (footprint.uncounted_packages > 0) {
        lines.push_back(fmt::format("the bytes and inodes of {} are not known before `lockstep "
                                    "fetch`, nor those of a source package before it is built",
                                    count_of(footprint.uncounted_packages, "package")));
    }
    if (compiles) {
        lines.emplace_back("bytecode is not counted");
    }
    for (const std::string& line : lines) {
        invocation.console().status_line(line, Console::Style::dim);
    }
}

void report_collection(Console& console, const Collection& collection) {
    if (collection.removed > 0) {
        console.status(fmt::format("Removed {}", count_of(collection.removed, "old generation")));
    }
    if (std::vector<std::string> holders = collection.holders; !holders.empty()) {
        constexpr std::size_t most_named = 8;
        if (holders.size() > most_named) {
            holders[most_named - 1] = count_of(holders.size() - most_named + 1, "other");
            holders.resize(most_named);
        }
        console.note(fmt::format("old generations are kept for {}, which may be using them; if "
                                 "nothing runs there, `lockstep sync --clean --force` removes them",
                                 list_in_words(holders)));
    }
}

/// Where the options point, and the project that keeps it up to date, if any.
struct EnvironmentPlace {
    EnvironmentChoice choice;
    std::optional<Project> project;
    std::optional<Prefix> prefix;
};

EnvironmentPlace place_of(const Invocation& invocation) {
    EnvironmentChoice choice = environment_choice(invocation);
    if (!choice.prefix.empty() &&
        (invocation.has("--no-sync") || !Project::try_find(fs::current_path()))) {
        return {.prefix = Prefix::containing(choice.prefix)};
    }
    if (auto prefix = prefix_without_project(invocation)) {
        return {.prefix = std::move(prefix)};
    }
    Project project = Project::find(fs::current_path());
    if (invocation.has("--no-sync")) {
        return {.prefix = chosen_prefix(project, choice, invocation.variables)};
    }
    // A lock that travelled alone has nothing to be stale against.
    choice.frozen = choice.frozen || !fs::exists(project.manifest_path());
    return {.choice = std::move(choice), .project = std::move(project)};
}

Environment ready_at(const EnvironmentPlace& place, Invocation& invocation) {
    if (place.prefix) {
        return open_environment(*place.prefix);
    }
    SyncOutcome outcome =
        ensure_environment(*place.project, place.choice, invocation, invocation.dry_run);
    if (outcome.install.action != Action::none) {
        report_sync(invocation, outcome);
    }
    return std::move(outcome.environment);
}

/// A job's later steps neither sync nor fail because the project has changed since its first.
std::optional<Environment> continued_job(const EnvironmentPlace& place, Invocation& invocation) {
    const Variables& variables = invocation.variables;
    if (batch_job(variables).empty()) {
        return std::nullopt;
    }
    const Prefix prefix =
        place.prefix ? *place.prefix : chosen_prefix(*place.project, place.choice, variables);
    auto environment = job_environment(prefix, variables);
    if (!environment) {
        return std::nullopt;
    }
    const bool is_current = environment->folder == prefix.folder(prefix.current().value_or(""));
    if (is_current && (!place.project || is_synced(*place.project, place.choice, invocation))) {
        // The usual way also mends an environment that has lost files.
        return std::nullopt;
    }
    invocation.console().note("this job keeps the environment that it used first, although the "
                              "project has changed; `lockstep sync` in the job moves it on");
    return environment;
}

Json version_of(const LockedPackage* package) {
    return package != nullptr ? Json(package->version.str()) : Json();
}

} // namespace

std::vector<Option> lock_trust_options() {
    return {
        {"--locked", "fail if there is no lock, instead of making one"},
        {"--frozen", "use the lock as it is, without reading the manifest"},
    };
}

std::vector<Option> environment_options() {
    std::vector<Option> options = lock_trust_options();
    options.insert(options.begin(),
                   {"--prefix", "where the environment is, instead of .lockstep/TARGET",
                    Option::Takes::one, "DIR"});
    return options;
}

std::vector<Option> use_options() {
    std::vector<Option> options = environment_options();
    options.push_back({"--no-sync", "use what is installed, even if the lock has changed"});
    return options;
}

EnvironmentChoice environment_choice(const Invocation& invocation) {
    return {.target = invocation.target(),
            .prefix = invocation.has("--prefix") ? required_path(invocation, "--prefix") : "",
            .locked = invocation.has("--locked"),
            .frozen = invocation.has("--frozen")};
}

std::optional<Prefix> prefix_without_project(const Invocation& invocation) {
    return Project::try_find(fs::current_path())
               ? std::nullopt
               : delivered_prefix(fs::current_path(), invocation.target(), invocation.variables);
}

Environment ready_environment(Invocation& invocation) {
    return ready_at(place_of(invocation), invocation);
}

Environment environment_for_program(Invocation& invocation) {
    const EnvironmentPlace place = place_of(invocation);
    if (invocation.dry_run) {
        return ready_at(place, invocation);
    }
    if (auto environment = continued_job(place, invocation)) {
        return std::move(*environment);
    }
    return use_environment([&] { return ready_at(place, invocation); }, invocation.variables);
}

Prefix installed_prefix(const Invocation& invocation) {
    const EnvironmentChoice choice = environment_choice(invocation);
    if (!choice.prefix.empty()) {
        return Prefix::containing(choice.prefix);
    }
    if (auto prefix = prefix_without_project(invocation)) {
        return std::move(*prefix);
    }
    return chosen_prefix(Project::find(fs::current_path()), choice, invocation.variables);
}

std::string command_for_same_environment(const Invocation& invocation, std::string command) {
    for (const char* option : {"--prefix", "--target"}) {
        if (invocation.has(option)) {
            command += fmt::format(" {} {}", option, shell_quote(invocation.value(option)));
        }
    }
    return "lockstep " + command;
}

void report_sync(Invocation& invocation, const SyncOutcome& outcome) {
    Console& console = invocation.console();
    const InstallOutcome& install = outcome.install;
    console.end();
    console.status(headline(invocation, outcome));
    // On a first install, the list would only repeat `lockstep list`.
    if (install.action != Action::none &&
        (install.replaced || invocation.dry_run || invocation.has("--verbose"))) {
        for (const InstalledChange& change :
             installed_changes(install.replaced, outcome.environment.target)) {
            report_change(console, change);
        }
    }
    if (install.action == Action::built) {
        console.status_line(effort(outcome, invocation.dry_run), Console::Style::dim);
    }
    if (outcome.footprint) {
        report_footprint(invocation, *outcome.footprint);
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

fs::path required_path(const Invocation& invocation, std::string_view option) {
    if (invocation.value(option).empty()) {
        throw Error(ErrorCode::usage, fmt::format("`{}` is empty", option), {},
                    "if it came from a variable, check that it is set");
    }
    return invocation.value(option);
}

std::string shown_path(const fs::path& path) {
    const fs::path relative = path.lexically_relative(fs::current_path());
    return (relative.empty() || *relative.begin() == ".." ? path : relative).string();
}

} // namespace lockstep::cli
