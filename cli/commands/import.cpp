#include "base/lists.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/render/lock.hpp"
#include "lockfiles/spec/groups.hpp"
#include "project/manifest/importing.hpp"

#include <algorithm>

namespace lockstep::cli {
namespace {

struct ImportArguments : ImportOptions {
    bool no_lock = false;
};

Json import_summary(const ImportOutcome& outcome) {
    const ImportedManifest& imported = outcome.imported;
    Json::Array remarks;
    for (const interop::ImportDiagnostic& remark : imported.remarks) {
        const Place place = remark.place.value_or(Place{});
        remarks.emplace_back(Json::Object{{"file", place.file},
                                          {"line", place.line == 0 ? Json() : Json(place.line)},
                                          {"message", without_secrets(remark.message)},
                                          {"hint", without_secrets(remark.hint)},
                                          {"imported", !remark.is_loss}});
    }
    return change_summary(outcome.change)
        .set("files", imported.files)
        .set("variables", transformed(imported.secrets, &SecretNamer::Named::name))
        .set("remarks", remarks);
}

int run_import(Invocation& invocation, ImportArguments& options) {
    options.parts.skipped_groups = transformed(options.parts.skipped_groups, parse_group_name);
    options.lock = options.lock && !options.no_lock;
    const ImportOutcome outcome = import_into_project(options, invocation);
    invocation.console.print_json(import_summary(outcome));
    const auto left =
        std::ranges::count(outcome.imported.remarks, true, &interop::ImportDiagnostic::is_loss);
    if (!invocation.dry_run) {
        if (left != 0) {
            invocation.console.status("Left out " + count_of(left, "item") +
                                      ": see above, or the comments in " +
                                      outcome.change.manifest.filename().string());
        }
        invocation.console.status(
            options.lock
                ? "Next: `lockstep sync` installs the packages"
                : "Next: `lockstep lock` chooses the files, and `lockstep sync` installs them");
    }
    return exit_done;
}

} // namespace

Command import_command() {
    const auto o = std::make_shared<ImportArguments>();
    return {.name = "import",
            .summary = "Add a requirements.txt, an environment.yml or another tool's lock",
            .details =
                "Also reads pyproject.toml, pixi.toml, Pipfile, setup.cfg, lists of installed\n"
                "packages, and the locks of uv, pixi, Poetry, Pipenv and conda, whatever their\n"
                "names. Makes lockstep.toml if there is none, and keeps every pin and hash. If a\n"
                "line cannot be carried over, it is named and nothing changes. Needs no network.\n"
                "Other extras, groups and environments become groups, if they can be locked "
                "together.\n\n"
                "Examples:\n"
                "  lockstep import requirements.txt\n"
                "  lockstep import --lock environment.yml\n"
                "  lockstep import --extra train --group dev pyproject.toml\n"
                "  lockstep import --target gpu requirements-gpu.txt",
            .options = {required({"FILE", &o->files, "a file to import"}),
                        {"--extra", &o->parts.extras,
                         "add this extra to the project's own packages", "NAME"},
                        {"--all-extras", &o->parts.all_extras, "the same for every extra"},
                        {"--group", &o->parts.groups, "install this group by default", "NAME"},
                        {"--all-groups", &o->parts.all_groups, "the same for every group"},
                        {"--no-group", &o->parts.skipped_groups, "leave out this group or extra",
                         "NAME"},
                        {"--environment", &o->parts.environment,
                         "the environment of pixi's files [default]", "NAME"},
                        {"--python", &o->python, "the version of Python, in place of the file's",
                         "VERSION"},
                        {"--skip-unsupported", &o->skip_unsupported,
                         "leave out what cannot be carried over, and import the rest"},
                        {"--lock", &o->lock, "lock too; if there is no solution, no file changes"},
                        {"--no-lock", &o->no_lock, "change only lockstep.toml, as is the default"}},
            .run = runs(run_import, o)};
}

} // namespace lockstep::cli
