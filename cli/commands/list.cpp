#include "base/lists.hpp"
#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "compare/diff/snapshot.hpp"
#include "project/inspect/viewing.hpp"

#include <fmt/format.h>

namespace lockstep::cli {
namespace {

int list(Invocation& invocation, bool with_files) {
    const LockedTarget section = viewed_section(invocation);
    if (invocation.console.json) {
        invocation.console.print_json(transformed(section.packages, package_record));
        return exit_done;
    }
    std::vector<std::vector<std::string>> rows{
        {"Package", "Version", "Kind", "Source", "Size", with_files ? "File" : "Build"}};
    std::uint64_t total = 0;
    for (const LockedPackage& package : section.packages) {
        const LockedFile& file = diff::file_of(package);
        rows.push_back({package.name, package.version.str() + (file.yanked ? " (yanked)" : ""),
                        std::string(to_string(package.kind())), package.source,
                        format_size(file.size),
                        with_files ? file.name : diff::conda_of(package).build});
        total += file.size;
    }
    invocation.console.print_table(rows);
    invocation.console.status(fmt::format("Listed {} of target `{}`, {} to download",
                                          count_of(section.packages.size(), "package"),
                                          section.spec.name, format_size(total)));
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
