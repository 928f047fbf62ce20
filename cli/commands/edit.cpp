#include "cli/commands/commands.hpp"
#include "project/environment/repair.hpp"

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

int run_edit(Invocation& invocation, const EditOptions& options) {
    const auto [prefix, edited, places] = edit_packages(options, invocation);
    for (const std::string& place : places) {
        invocation.console.print(shown_path(place));
    }
    invocation.console.print_json(
        Json::Object{{"prefix", prefix.string()},
                     {"edited", Json::Array(edited.begin(), edited.end())},
                     {"paths", places}});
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
