#include "install/build/source_tree.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "fetch/git/archive.hpp"
#include "install/build/checkouts.hpp"
#include "install/store/fetching.hpp"

#include <algorithm>
#include <fcntl.h>
#include <fmt/format.h>

namespace lockstep {
namespace {

/// `name-1.0/` if the archive holds nothing but that folder, else "".
std::string top_folder_of(const PackageContents& contents) {
    if (contents.files.empty()) {
        return "";
    }
    const std::string& first = contents.files.front().path;
    const std::string top = first.substr(0, first.find('/'));
    const bool holds_all = std::ranges::all_of(contents.files, [&top](const StoredFile& file) {
        return file.path == top ? file.kind == StoredFile::Kind::folder
                                : file.path.starts_with(top + '/');
    });
    return holds_all ? top + '/' : "";
}

} // namespace

StoredPackage stored_source(const LockedPackage& package, const PackageSupply& supply) {
    return std::move(store_packages({&package}, "", supply).packages.front());
}

void copy_stored_source(const StoredPackage& source, const fs::path& to, FileTimes times) {
    const PackageContents& contents = *source.contents;
    const std::size_t top = top_folder_of(contents).size();
    make_directories(to);
    parallel_for_in_runs(contents.files.size(), 256, [&](std::size_t i) {
        const StoredFile& file = contents.files[i];
        const fs::path copy = to / file.path.substr(std::min(top, file.path.size()));
        make_directories(file.kind == StoredFile::Kind::folder ? copy : copy.parent_path());
        if (file.kind == StoredFile::Kind::symlink) {
            fs::create_symlink(file.detail, copy);
        } else if (file.kind == StoredFile::Kind::file) {
            fs::copy_file(source.folder / file.path, copy);
            fs::permissions(copy, static_cast<fs::perms>(file.executable ? 0755 : 0644));
            if (times == FileTimes::archived) {
                try_set_time({AT_FDCWD, copy.c_str()}, file.modified);
            }
        }
    });
}

void pin_git_source(LockedPackage& package, bool with_lfs_files, const PackageSupply& supply) {
    LockedGit& locked = *package.git();
    if (locked.file.sha256 && fetch::holds_lfs_files(locked.file.name) == with_lfs_files) {
        return;
    }
    GitSources& git = supply.sources.git();
    const std::string& url = package.url.value();
    if (locked.commit.empty()) {
        locked.commit = git.resolve_commit(url);
    }
    const FileIdentity archive = git.identify_commit(url, locked.commit, with_lfs_files);
    locked.file = {.name = fetch::commit_archive_name(locked.commit, with_lfs_files),
                   .sha256 = archive.sha256,
                   .size = archive.size};
}

fs::path project_folder(const fs::path& top, const LockedPackage& package) {
    const std::string& subdirectory = package.source_build()->subdirectory;
    if (subdirectory.empty()) {
        return top;
    }
    std::error_code absent;
    const fs::path real_top = fs::canonical(top, absent);
    const fs::path real = fs::canonical(top / subdirectory, absent);
    if (!leads_to_folder(real) || !is_at_or_below(real.native(), real_top.native())) {
        throw Error(ErrorCode::invalid_input,
                    fmt::format("the source of `{}` has no folder `{}`", package.name,
                                printable(subdirectory)),
                    {}, "correct `#subdirectory=` in its address");
    }
    return real;
}

fs::path source_folder(const LockedPackage& package, const PackageSupply& supply) {
    if (package.kind() == PackageKind::path) {
        return project_folder(local_folder(package, supply.sources), package);
    }
    const StoredPackage source = stored_source(package, supply);
    const std::string top = top_folder_of(*source.contents);
    return project_folder(
        top.empty() ? source.folder : source.folder / top.substr(0, top.size() - 1), package);
}

void copy_source(const LockedPackage& package, const FolderView& view, const PackageSupply& supply,
                 const fs::path& to) {
    try {
        if (package.kind() == PackageKind::path) {
            copy_local_folder(local_folder(package, supply.sources), view, to);
        } else {
            copy_stored_source(stored_source(package, supply), to, FileTimes::archived);
        }
    } catch (const fs::filesystem_error& error) {
        throw system_failure(fmt::format("cannot copy `{}` for the build", error.path1().string()),
                             error.code().value());
    }
}

std::optional<Sha256> local_sources_digest(const LockedTarget& target, const Locate& locate) {
    std::string states;
    for (const LockedPackage* package : with_build_packages(target.packages)) {
        if (package->folder() != nullptr) {
            const fs::path folder = local_folder(*package, locate);
            const bool editable = is_editable(target, *package);
            const FolderView view{.include = target.spec.build_of(package->name).include};
            states += fmt::format("{} {} {}\n", package->name,
                                  local_folder_digest(folder, view, editable).hex(),
                                  editable ? folder.string() : "");
        } else if (has_checkout(target, *package)) {
            const fs::path folder = checkout_folder(*package, locate);
            states += fmt::format("{} {}\n", checkout_state(folder), folder.string());
        }
    }
    return states.empty() ? std::nullopt : std::optional(Sha256::of(states));
}

} // namespace lockstep
