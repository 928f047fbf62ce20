#include "install/build/checkouts.hpp"

#include "base/io/atomic.hpp"
#include "base/io/listing.hpp"
#include "base/os/file_lock.hpp"
#include "base/text.hpp"
#include "fetch/git/archive.hpp"
#include "install/build/source_tree.hpp"
#include "install/build/wheel_checks.hpp"

#include <fmt/format.h>
#include <set>

namespace lockstep {
namespace {

constexpr std::size_t checkout_digits = 12;

/// From the project's folder.
std::string checkout_path(const LockedPackage& package) {
    const LockedGit& git = *package.git();
    return fmt::format("{}/{}-{}{}", checkouts_folder_name, package.name,
                       git.commit.substr(0, checkout_digits),
                       fetch::holds_lfs_files(git.file.name) ? ".lfs" : "");
}

/// As the user would type it in the present folder.
std::string as_typed(const fs::path& folder) {
    return fs::proximate(folder).string();
}

void warn_of_other_checkouts(const LockedPackage& package, const fs::path& folder,
                             Reporter& reporter) {
    std::vector<std::string> others;
    for (const std::string& name : names_in(folder.parent_path())) {
        if (name != folder.filename() && name.substr(0, name.rfind('-')) == package.name.str()) {
            others.push_back(fmt::format("`{}`", as_typed(folder.parent_path() / name)));
        }
    }
    if (!others.empty()) {
        reporter.warning(
            fmt::format("`{}` now runs from `{}`, which has none of your changes to {}",
                        package.name, as_typed(folder), list_in_words(others)),
            "carry them over with git, and delete a checkout that you no longer need");
    }
}

/// The files come from the locked archive, so they have the lock's hash, and need no git.
void check_out(const LockedTarget& target, const LockedPackage& package, const fs::path& folder,
               const PackageSupply& supply) {
    const StoredPackage source = stored_source(package, supply);
    require_no_lfs_pointers(source, target, package);
    const fs::path all = folder.parent_path();
    const FileLock turn = FileLock::acquire(all / ".lock", supply.reporter);
    if (path_exists(folder)) {
        return;
    }
    if (!path_exists(all / ".gitignore")) {
        write_file(all / ".gitignore", "*\n");
    }
    const AtomicFolder draft(all / ".draft");
    remove_tree(draft.draft());
    copy_stored_source(source, draft.draft(), FileTimes::present);
    try {
        supply.sources.git().give_history(package.url.value(), package.git()->commit,
                                          draft.draft());
    } catch (const Error& error) {
        remove_tree(draft.draft() / ".git");
        supply.reporter.warning(
            fmt::format("`{}` has the locked files, but no git history: {}", as_typed(folder),
                        error.root_cause()),
            "to get that, move the folder away and sync where git can reach the repository");
    }
    draft.commit(folder);
    supply.reporter.note(fmt::format("checked out `{}` in `{}`, where you can edit it",
                                     package.name, as_typed(folder)));
    warn_of_other_checkouts(package, folder, supply.reporter);
}

/// The commit's files that differ, and new code. Other new files are results or come of a build.
std::vector<std::string> edited_files(const StoredPackage& source, const fs::path& folder) {
    std::vector<std::string> edited;
    std::set<std::string> committed;
    for (const StoredFile& file : source.contents->files) {
        const std::string path = file.path.substr(file.path.find('/') + 1);
        committed.insert(path);
        if (file.kind == StoredFile::Kind::file &&
            (!leads_to_file(folder / path) || Sha256::of_file(folder / path) != file.sha256)) {
            edited.push_back(printable(path));
        }
    }
    for (const FoundEntry& entry : project_files(folder, {.shipped = true}, true)) {
        const fs::path file = folder / entry.path;
        if (entry.kind == FoundEntry::Kind::file && !committed.contains(entry.path) &&
            (file.extension() == ".py" || (is_compiled_source(file) && !is_cython_output(file)))) {
            edited.push_back(printable(entry.path));
        }
    }
    return edited;
}

} // namespace

bool has_checkout(const LockedTarget& target, const LockedPackage& package) {
    return package.git() != nullptr && is_editable(target, package);
}

fs::path checkout_folder(const LockedPackage& package, const Locate& locate) {
    // The slash says that it is a folder, even before it exists.
    const std::string folder = locate("./" + checkout_path(package) + '/').file_path().string();
    return fs::weakly_canonical(without_final_slashes(folder));
}

fs::path checkout_folder(const LockedPackage& package, PackageSources& sources) {
    return checkout_folder(package, [&](const std::string& url) { return sources.locate(url); });
}

std::string checkout_state(const fs::path& folder) {
    return leads_to_folder(folder) ? local_folder_digest(folder, {}, true).hex() : "absent";
}

bool check_out_editables(const LockedTarget& target, const PackageSupply& supply) {
    bool were_any = false;
    for (const LockedPackage* package : with_build_packages(target.packages)) {
        if (has_checkout(target, *package)) {
            if (const fs::path folder = checkout_folder(*package, supply.sources);
                !path_exists(folder)) {
                check_out(target, *package, folder, supply);
                were_any = true;
            }
        }
    }
    return were_any;
}

void require_unedited_checkouts(const LockedTarget& target, const PackageSupply& supply) {
    for (const LockedPackage& package : target.packages) {
        const fs::path folder =
            has_checkout(target, package) ? checkout_folder(package, supply.sources) : "";
        if (!leads_to_folder(folder)) {
            continue;
        }
        if (const auto edited = edited_files(stored_source(package, supply), folder);
            !edited.empty()) {
            throw Error(
                ErrorCode::conflict,
                fmt::format("your changes to `{}` would stay behind", package.name),
                {fmt::format("the lock pins its commit, and `{}` differs from that in {}",
                             as_typed(folder), list_first_in_words(each_in_backticks(edited), 3))},
                fmt::format("to take them along, run `{}`", checkout_adoption(package, folder)));
        }
    }
}

std::string checkout_adoption(const LockedPackage& package, const fs::path& folder) {
    const std::string path = as_typed(folder);
    const std::string& subdirectory = package.source_build()->subdirectory;
    return "lockstep add -e " +
           shell_quote((path.starts_with('.') ? "" : "./") + path +
                       (subdirectory.empty() ? "" : "#subdirectory=" + subdirectory));
}

} // namespace lockstep
