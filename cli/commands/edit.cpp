#include "cli/commands/commands.hpp"
#include "project/environment/repair.hpp"

#include <fmt/format.h>

namespace lockstep::cli {
namespace {

constexpr const char* edit_details =
    R"(Installed files are read-only, because other environments share them. This gives the environment its
own copy of a package, to add a print or try a fix. Your changes stay through later syncs while the
package's version does, and `verify` and `bench` report them. The lock, packs and images never
hold them.

Examples:
  lockstep edit transformers           prints the folder to edit
  lockstep edit --undo transformers    back to the locked files; yours are kept aside)";

std::vector<std::string> as_list(const std::set<std::string>& names) {
    return {names.begin(), names.end()};
}

int run_edit(Invocation& invocation, const EditOptions& options) {
    const EditOutcome outcome = edit_packages(options, invocation);
    Console& console = invocation.console;
    const std::string changed = quoted_in_words(as_list(outcome.changed));
    console.end();
    if (!options.undo) {
        console.status(fmt::format("{} {} for editing",
                                   invocation.dry_run ? "Would open" : "Opened", changed));
    } else if (outcome.changed.empty()) {
        console.status(fmt::format("Kept {}, which is not open for editing",
                                   quoted_in_words(as_list(outcome.named))));
    } else {
        console.status(fmt::format("{} {} as locked",
                                   invocation.dry_run ? "Would restore" : "Restored", changed));
    }
    if (console.json) {
        console.print_json(Json::Object{{"prefix", outcome.prefix.string()},
                                        {"edited", as_list(outcome.edited)},
                                        {"paths", outcome.places}});
        return exit_done;
    }
    for (const std::string& place : outcome.places) {
        console.print(shown_path(place));
    }
    return exit_done;
}

} // namespace

Command edit_command() {
    const auto o = std::make_shared<EditOptions>();
    return {
        .name = "edit",
        .summary = "Make an installed package safe to edit",
        .details = edit_details,
        .options = {required({"PKG", &o->packages, "the package's PyPI or conda name"}),
                    {"--undo", &o->undo, "put the locked files back"},
                    {"--prefix", &o->prefix, "the environment, instead of .lockstep/TARGET", "DIR"},
                    {"--from", &o->pack, "with --undo, take the packages from this pack", "FILE"}},
        .run = runs(run_edit, o)};
}

} // namespace lockstep::cli
