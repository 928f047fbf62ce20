#include "project/inspect/outdated.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "project/environment/choice.hpp"
#include "project/inspect/viewing.hpp"

#include <fmt/format.h>

namespace lockstep::cli {
namespace {

constexpr const char* outdated_details =
    R"(Asks each package's source, and changes no file. Yanked releases do not count, nor do pre-releases
unless the target takes them. `lockstep why PKG` goes through all the newer releases of one package.

Examples:
  lockstep outdated
  lockstep outdated --target gpu --json)";

std::string upgrade_line(const OutdatedPackage& outdated, const Session& session) {
    std::string command = "lock --upgrade-package " + shell_quote(outdated.package->name.str());
    if (!session.named_project.empty()) {
        command += " --project " + shell_quote(session.named_project.string());
    }
    return command_for_same_environment(command, {}, session);
}

Json outdated_json(const OutdatedPackage& outdated, const Session& session) {
    const LockedPackage& package = *outdated.package;
    const auto hold_json = [](const Hold& hold) -> Json {
        return Json::Object{{"reason", to_string(hold.reason)}, {"detail", hold.detail}};
    };
    const auto& upgrade = outdated.upgrade;
    return Json::Object{{"name", package.name.str()},
                        {"version", package.version.str()},
                        {"newest", outdated.newest.str()},
                        {"kind", to_string(package.kind())},
                        {"held_by", transformed(outdated.holds, hold_json)},
                        {"upgrade", upgrade ? Json(upgrade->str()) : Json()},
                        {"command", upgrade ? Json(upgrade_line(outdated, session)) : Json()}};
}

std::string hold_in_words(const OutdatedPackage& outdated, const Session& session) {
    const Hold& hold = outdated.holds.front();
    if (!outdated.upgrade) {
        return hold.detail;
    }
    const std::string line = upgrade_line(outdated, session);
    return hold.reason == Hold::Reason::lock
               ? fmt::format("{}: run `{}`", hold.detail, line)
               : fmt::format("{}; `{}` gives {}", hold.detail, line, *outdated.upgrade);
}

int list_outdated(Invocation& invocation) {
    const LockedTarget section = viewed_section(invocation);
    Json::Array records;
    std::vector<std::vector<std::string>> rows{
        {"Package", "Version", "Newest", "Kind", "Held back by"}};
    for (const OutdatedPackage& each : outdated_packages(section, invocation)) {
        records.push_back(outdated_json(each, invocation));
        rows.push_back({each.package->name, each.package->version.str(), each.newest.str(),
                        std::string(to_string(each.package->kind())),
                        hold_in_words(each, invocation)});
    }
    invocation.console.print_json(records);
    if (!records.empty()) {
        invocation.console.print_table(rows);
    }
    invocation.console.status(fmt::format(
        "Found {} among the {} of target `{}`{}", count_of(records.size(), "newer release"),
        count_of(section.packages.size(), "package"), section.spec.name,
        invocation.offline ? ", going by the cache" : ""));
    return exit_done;
}

} // namespace

Command outdated_command() {
    return {.name = "outdated",
            .summary = "List the locked packages that have a newer release",
            .details = outdated_details,
            .run = list_outdated};
}

} // namespace lockstep::cli
