#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "compare/diff/snapshot.hpp"
#include "project/inspect/viewing.hpp"

#include <fmt/format.h>

namespace lockstep::cli {
namespace {

void print_packages(Invocation& invocation, const LockedTarget& section, bool with_files) {
    std::vector<std::vector<std::string>> rows{
        {"Package", "Version", "Kind", "Source", "Size", with_files ? "File" : "Build"}};
    std::uint64_t total = 0;
    for (const LockedPackage& package : section.packages) {
        rows.push_back({package.name,
                        package.version.str() + (diff::file_of(package).yanked ? " (yanked)" : ""),
                        std::string(to_string(package.kind())), package.source,
                        format_size(diff::file_of(package).size),
                        with_files ? diff::file_of(package).name : diff::conda_of(package).build});
        total += diff::file_of(package).size;
    }
    invocation.console.print_table(rows);
    invocation.console.status(fmt::format("Listed {} of target `{}`, {} to download",
                                          count_of(section.packages.size(), "package"),
                                          section.spec.name, format_size(total)));
}

int list(Invocation& invocation, bool with_files) {
    const LockedTarget section = viewed_section(invocation);
    if (!invocation.console.json) {
        print_packages(invocation, section, with_files);
        return exit_done;
    }
    Json::Array records;
    for (const LockedPackage& package : section.packages) {
        records.push_back(package_record(package));
    }
    invocation.console.print_json(records);
    return exit_done;
}

} // namespace

Command list_command() {
    const auto o = std::make_shared<bool>();
    return {.name = "list",
            .summary = "List the locked packages",
            .details = "Reads only lockstep.lock, so nothing has to be installed.\n\n"
                       "Examples:\n"
                       "  lockstep list\n"
                       "  lockstep list --target gpu --files",
            .options = {{"--files", &*o, "show the name of each file"}},
            .run = runs(list, o)};
}

} // namespace lockstep::cli
