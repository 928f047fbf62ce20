#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/environments.hpp"
#include "cli/pack_delivery.hpp"
#include "install/environment/edits.hpp"
#include "project/sync_repair.hpp"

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

std::set<std::string> chosen_packages(const Invocation& invocation, const LockedTarget& target) {
    std::set<std::string> packages;
    for (const std::string& name : invocation.values("PKG")) {
        packages.merge(packages_named(target, name));
    }
    return packages;
}

std::string packages_in_words(const std::set<std::string>& packages) {
    std::vector<std::string> quoted;
    for (const std::string& package : packages) {
        quoted.push_back('`' + package + '`');
    }
    return list_in_words(quoted);
}

void begin_edit(Invocation& invocation, const Prefix& prefix, const Environment& environment,
                const std::set<std::string>& packages) {
    for (const std::string& package : packages) {
        const auto& builds = environment.target.spec.builds;
        if (const auto build = builds.find(package);
            build != builds.end() && build->second.editable) {
            throw Error(ErrorCode::usage, fmt::format("`{}` is installed as editable", package), {},
                        "edit the files in its own folder, and they take effect at once");
        }
    }
    Console& console = invocation.console();
    if (!invocation.dry_run) {
        const FileLock lock = prefix.lock(console);
        open_for_editing(prefix, prefix.current().value(), packages);
    }
    console.status(fmt::format("{} {} for editing", invocation.dry_run ? "Would open" : "Opened",
                               packages_in_words(packages)));
}

void undo_edit(Invocation& invocation, const Prefix& prefix, std::set<std::string> packages) {
    Console& console = invocation.console();
    const std::set<std::string> edited = edited_packages(prefix.path());
    const std::string named = packages_in_words(packages);
    std::erase_if(packages, [&](const std::string& name) { return !edited.contains(name); });
    if (packages.empty()) {
        console.status(fmt::format("Kept {}, which is not open for editing", named));
        return;
    }
    if (!invocation.dry_run) {
        std::optional<PackDelivery> pack;
        if (invocation.has("--from")) {
            pack.emplace(invocation);
        }
        end_edits(prefix, packages, invocation, pack ? &*pack : nullptr);
        console.end();
    }
    console.status(fmt::format("{} {} as locked", invocation.dry_run ? "Would restore" : "Restored",
                               packages_in_words(packages)));
}

int edit(Invocation& invocation) {
    const Prefix prefix = installed_prefix(invocation);
    const Environment environment = open_environment(prefix);
    prefix.current(); // refuses an image's folder
    const std::set<std::string> packages = chosen_packages(invocation, environment.target);
    std::vector<std::string> places;
    if (invocation.has("--undo")) {
        undo_edit(invocation, prefix, packages);
    } else {
        begin_edit(invocation, prefix, environment, packages);
        for (const std::string& place : code_places(prefix.path(), packages)) {
            places.push_back((prefix.path() / place).string());
        }
    }
    if (invocation.json()) {
        const std::set<std::string> edited = edited_packages(prefix.path());
        invocation.console().print_json(
            Json::Object{{"prefix", prefix.path().string()},
                         {"edited", std::vector<std::string>(edited.begin(), edited.end())},
                         {"paths", places}});
        return exit_done;
    }
    for (const std::string& place : places) {
        invocation.console().print(shown_path(place));
    }
    return exit_done;
}

} // namespace

Command edit_command() {
    return {.name = "edit",
            .summary = "Make an installed package safe to edit",
            .details = edit_details,
            .options = {{.name = "PKG",
                         .help = "the package's PyPI or conda name",
                         .takes = Option::Takes::many,
                         .required = true},
                        {"--undo", "put the locked files back"},
                        {"--prefix", "the environment, instead of .lockstep/TARGET",
                         Option::Takes::one, "DIR"},
                        {"--from", "with --undo, take the packages from this pack",
                         Option::Takes::one, "FILE"}},
            .run = edit};
}

} // namespace lockstep::cli
