#include "base/lists.hpp"
#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/option_groups.hpp"
#include "compare/diff/snapshot.hpp"
#include "project/inspect/viewing.hpp"

#include <fmt/format.h>

namespace lockstep::cli {
namespace {

struct ListArguments {
    bool with_files = false;
    GroupChoice groups;
};

int list(Invocation& invocation, const ListArguments& options) {
    const bool with_files = options.with_files;
    const LockedTarget section = with_groups(viewed_section(invocation), options.groups);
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
    invocation.console.status(fmt::format("Listed {} of {}, {} to download",
                                          count_of(section.packages.size(), "package"),
                                          part_in_words(section.spec), format_size(total)));
    return exit_done;
}

} // namespace

Command list_command() {
    const auto o = std::make_shared<ListArguments>();
    return {.name = "list",
            .summary = "List the locked packages",
            .details = "Reads only lockstep.lock, so nothing has to be installed.\n\n"
                       "Examples:\n"
                       "  lockstep list\n"
                       "  lockstep list --target gpu --files",
            .options = joined({{{"--files", &o->with_files, "show the name of each file"}},
                               group_options(o->groups)}),
            .run = runs(list, o)};
}

} // namespace lockstep::cli
