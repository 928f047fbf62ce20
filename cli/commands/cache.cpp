#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "project/environment/cache_upkeep.hpp"

#include <fmt/format.h>

namespace lockstep::cli {
namespace {

constexpr const char* cache_details =
    R"(Without a command, shows the cache's size and the environments that use it. LOCKSTEP_CACHE_DIR moves
the cache; on the environments' file system, they share its files and take almost no space.
Nothing that is done to the cache breaks an installed environment. The caches of a lab or site in
LOCKSTEP_SHARED_CACHES are listed too, but never checked, pruned or written.

Examples:
  lockstep cache
  lockstep cache prune --dry-run    see what could be freed)";

std::string in_words(const CacheUsage& usage) {
    return fmt::format("{} ({}, {})", count_of(usage.packages, "package"), format_size(usage.bytes),
                       count_of(usage.inodes, "inode"));
}

Json to_json(const CacheUsage& usage) {
    return Json::Object{
        {"packages", usage.packages}, {"bytes", usage.bytes}, {"inodes", usage.inodes}};
}

int show(Invocation& invocation) {
    Console& console = invocation.console;
    const fs::path folder = invocation.cache().root();
    const auto [stored, total, fetched, built, unused, users, shared] = survey_cache(invocation);
    console.print("folder   " + folder.string());
    console.print(
        fmt::format("size     {}, {}", format_size(total.bytes), count_of(total.inodes, "inode")));
    console.print("stored   " + in_words(stored));
    console.print(
        fmt::format("fetched  {} of index replies, and of archives that `lock` and `fetch` kept",
                    format_size(fetched.bytes)));
    console.print(fmt::format("builds   {} of git repositories, build logs and builds under way",
                              format_size(built.bytes)));
    console.print("unused   " + (unused.inodes > 0
                                     ? in_words(unused) + ", which `lockstep cache prune` removes"
                                     : "nothing"));
    Json::Array environments;
    for (const CacheUser& user : users) {
        environments.emplace_back(Json::Object{{"prefix", user.prefix.string()},
                                               {"generations", user.generations},
                                               {"packages", user.packages.size()}});
        console.print(fmt::format("used by  {} ({} in {})", user.prefix.string(),
                                  count_of(user.packages.size(), "package"),
                                  count_of(user.generations, "generation")));
    }
    Json::Array others;
    for (const auto& [root, packages, problem] : shared) {
        others.emplace_back(Json::Object{{"directory", root.string()},
                                         {"packages", packages},
                                         {"problem", problem.empty() ? Json() : Json(problem)}});
        console.print(fmt::format("shared   {} ({})", root.string(),
                                  problem.empty() ? count_of(packages, "package") : problem));
    }
    console.print_json(Json::Object{
        {"directory", folder.string()},
        {"bytes", total.bytes},
        {"inodes", total.inodes},
        {"stored", to_json(stored)},
        {"fetched", Json::Object{{"bytes", fetched.bytes}, {"inodes", fetched.inodes}}},
        {"builds", Json::Object{{"bytes", built.bytes}, {"inodes", built.inodes}}},
        {"unused", to_json(unused)},
        {"environments", environments},
        {"shared", others}});
    return exit_done;
}

int dir(Invocation& invocation) {
    const std::string folder = invocation.cache().root().string();
    if (invocation.console.json) {
        invocation.console.print_json(Json::Object{{"directory", folder}});
    } else {
        invocation.console.write(folder + "\n");
    }
    return exit_done;
}

int check(Invocation& invocation) {
    Console& console = invocation.console;
    const StoreCheck result = check_cache(invocation);
    console.end();
    Json::Array damaged;
    for (const DamagedPackage& package : result.damaged) {
        damaged.emplace_back(Json::Object{{"sha256", package.sha256.hex()},
                                          {"file", package.file},
                                          {"problem", package.problem}});
        const std::string name = package.file.empty() ? package.sha256.hex() : package.file;
        console.print(name + ": " + package.problem, Console::Style::red);
    }
    console.print_json(
        Json::Object{{"packages", result.packages}, {"bytes", result.bytes}, {"damaged", damaged}});
    console.status(fmt::format("Checked {} ({}) in {}", count_of(result.packages, "package"),
                               format_size(result.bytes), console.elapsed()));
    if (damaged.empty()) {
        return exit_done;
    }
    console.warning(
        fmt::format("{} {} from the cache", invocation.dry_run ? "would remove" : "removed",
                    count_of(damaged.size(), "damaged package")),
        "environments may share the damaged files; run `lockstep verify --repair` in each");
    return exit_no;
}

int prune(Invocation& invocation) {
    Console& console = invocation.console;
    const CacheUsage freed = prune_unused(invocation);
    console.end();
    console.status(
        fmt::format("{} {}", invocation.dry_run ? "Would remove" : "Removed", in_words(freed)));
    console.print_json(to_json(freed).set("dry_run", invocation.dry_run));
    return exit_done;
}

} // namespace

Command cache_command() {
    return {.name = "cache",
            .summary = "Show, check and prune the package cache",
            .details = cache_details,
            .subcommands =
                {
                    {.name = "show",
                     .summary = "Show the cache's size and the environments that use it",
                     .run = show},
                    {.name = "dir", .summary = "Print the cache's folder", .run = dir},
                    {.name = "check",
                     .summary = "Hash every cached file, and remove damaged packages",
                     .details =
                         "Exits with 1 if anything was damaged. The next install fetches it again.",
                     .run = check},
                    {.name = "prune",
                     .summary = "Remove the packages and downloads that no environment uses",
                     .details = "An environment that cannot be seen from this machine counts as "
                                "gone, but stays whole.",
                     .run = prune},
                },
            .run = show};
}

} // namespace lockstep::cli
