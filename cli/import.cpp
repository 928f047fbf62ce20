#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/importing.hpp"

#include <algorithm>

namespace lockstep::cli {
namespace {

void save_import(Invocation& invocation, const Project& project, const ManifestChange& change) {
    parse_manifest(change.after, manifest_name(project));
    if (!invocation.dry_run) {
        save_manifest(project, change);
    }
    Console& console = invocation.console();
    const bool changed = change.after != change.before;
    console.status(!changed             ? "Kept lockstep.toml, which has all that already"
                   : invocation.dry_run ? "Would " + change.would_do
                                        : change.done);
    if (invocation.json()) {
        Json::Object result{
            {"manifest", project.manifest_path().string()}, {"changed", changed}, {"lock", Json()}};
        result.insert(result.end(), change.details.begin(), change.details.end());
        console.print_json(result);
    }
}

int run_import(Invocation& invocation) {
    const Project project =
        Project::try_find(fs::current_path()).value_or(Project(fs::current_path()));
    ProjectTurn turn(project, invocation.dry_run, invocation.console());
    const auto before = read_file_if_present(project.manifest_path());
    const ImportedManifest imported = import_files(
        invocation, project, before, invocation.values("FILE"), invocation.value("--python"));
    const bool locks = invocation.has("--lock") && !invocation.has("--no-lock");
    report_import(invocation, imported, locks);
    const auto left = std::count_if(imported.remarks.begin(), imported.remarks.end(),
                                    [](const auto& remark) { return !remark.is_note; });
    const std::string what = imported.summary + (before ? "" : " into a new lockstep.toml");
    const ManifestChange change{before, imported.bytes, "Imported " + what, "import " + what,
                                import_details(imported)};
    locks ? lock_and_save(invocation, project, change, turn)
          : save_import(invocation, project, change);
    if (!invocation.dry_run) {
        if (left != 0) {
            invocation.console().status("Left out " + count_of(left, "item") +
                                        ": see above, or the comments in lockstep.toml");
        }
        invocation.console().status(
            locks ? "Next: `lockstep sync` installs the packages"
                  : "Next: `lockstep lock` chooses the files, and `lockstep sync` installs them");
    }
    return exit_done;
}

} // namespace

Command import_command() {
    using Takes = Option::Takes;
    return {
        .name = "import",
        .summary = "Add a requirements.txt, an environment.yml or another tool's lock",
        .details =
            "Also reads pyproject.toml, pylock.toml, uv.lock, pixi.lock, conda-lock.yml and\n"
            "explicit lists, whatever their names. Makes lockstep.toml if there is none, keeps\n"
            "every pin and hash, and names what it cannot carry over. Needs no network.\n\n"
            "Examples:\n"
            "  lockstep import requirements.txt\n"
            "  lockstep import --lock environment.yml\n"
            "  lockstep import --extra train --group dev pyproject.toml\n"
            "  lockstep import --target gpu requirements-gpu.txt",
        .options =
            {{.name = "FILE", .help = "a file to import", .takes = Takes::many, .required = true},
             {"--extra", "also import this extra", Takes::many, "NAME"},
             {"--all-extras", "also import every extra"},
             {"--group", "also import this dependency group", Takes::many, "NAME"},
             {"--all-groups", "also import every dependency group"},
             {"--environment", "the environment of a pixi.lock [default]", Takes::one, "NAME"},
             {"--python", "the version of Python, in place of the file's", Takes::one, "VERSION"},
             {"--lock", "lock too; if there is no solution, no file changes"},
             {"--no-lock", "change only lockstep.toml, as is the default"}},
        .run = run_import};
}

} // namespace lockstep::cli
