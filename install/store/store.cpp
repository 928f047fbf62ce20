#include "install/store/store.hpp"

#include "base/error.hpp"
#include "base/os/workers.hpp"
#include "install/store/folder.hpp"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <fcntl.h>
#include <span>
#include <sys/stat.h>
#include <unistd.h>

namespace lockstep {
namespace {

constexpr std::size_t run_size = 512;

/// A file with another time or mode, as after `touch` or `cp -r`, is judged by its bytes. Throws
/// Error if it cannot be read.
bool is_intact(const Folder& root, FolderCursor& cursor, const StoredFile& file) {
    if (file.kind != StoredFile::Kind::file) {
        return true;
    }
    const PathAt place = cursor.at(file.path);
    struct stat status{};
    if (fstatat(place.folder, place.name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
        !S_ISREG(status.st_mode) || static_cast<std::uint64_t>(status.st_size) != file.size) {
        return false;
    }
    if (status.st_mode == (S_IFREG | file_mode(file.executable)) &&
        status.st_mtim.tv_sec == file.modified && status.st_mtim.tv_nsec == 0) {
        return true;
    }
    if (root.identify(file.path).sha256 != file.sha256) {
        return false;
    }
    // Another user's file cannot be put right, and serves as it is unless it would run differently.
    try_set_time(place, file.modified);
    return fchmodat(place.folder, place.name, file_mode(file.executable), 0) == 0 ||
           ((status.st_mode & S_IXUSR) != 0) == file.executable;
}

bool run_is_intact(const fs::path& folder, const PackageContents& contents, std::size_t begin) try {
    const Folder root(folder);
    FolderCursor cursor(root);
    return std::ranges::all_of(
        std::span(contents.files).subspan(begin, std::min(run_size, contents.files.size() - begin)),
        [&](const StoredFile& file) { return is_intact(root, cursor, file); });
} catch (const Error&) {
    return false;
}

} // namespace

SharedContents Store::read_contents(const std::string& name) const {
    try {
        const std::optional<std::string> bytes = read_file_if_present(listing(name));
        return bytes ? std::make_shared<PackageContents>(decode_contents(*bytes)) : nullptr;
    } catch (const Error&) {
        return nullptr;
    }
}

SharedContents Store::load(const std::string& name) const {
    return std::move(load(std::vector{name}).front());
}

std::vector<SharedContents> Store::load(const std::vector<std::string>& names) const {
    std::vector<SharedContents> loaded(names.size());
    parallel_for(names.size(), [&](std::size_t i) { loaded[i] = read_contents(names[i]); });

    std::vector<std::pair<std::size_t, std::size_t>> runs;
    for (std::size_t i = 0; i < names.size(); ++i) {
        for (std::size_t begin = 0; loaded[i] && begin < loaded[i]->files.size();
             begin += run_size) {
            runs.emplace_back(i, begin);
        }
    }
    std::vector<std::atomic<bool>> damaged(names.size());
    parallel_for(runs.size(), [&](std::size_t run) {
        const auto [i, begin] = runs[run];
        if (!damaged[i] && !run_is_intact(files(names[i]), *loaded[i], begin)) {
            damaged[i] = true;
        }
    });
    for (std::size_t i = 0; i < names.size(); ++i) {
        if (damaged[i]) {
            loaded[i].reset();
        }
    }
    return loaded;
}

SharedContents Store::make_once(const std::string& name, Reporter& reporter, const Fill& fill,
                                const std::function<bool()>& holds) const {
    if (SharedContents made = load(name); made && holds()) {
        return made;
    }
    const EntryLock lock(*this, name, reporter);
    if (SharedContents made_meanwhile = load(name); made_meanwhile && holds()) {
        return made_meanwhile;
    }
    lock.evict();
    Staging staging(lock.scratch());
    return staging.commit(fill(staging), entry(name));
}

EntryLock::EntryLock(const Store& store, std::string name, Reporter& reporter)
    : store_(store), name_(std::move(name)),
      lock_(FileLock::acquire(lock_file(store, name_), reporter)) {}

EntryLock::~EntryLock() {
    lock_.release_and_remove();
}

fs::path EntryLock::lock_file(const Store& store, const std::string& name) {
    return store.work() / (name + ".lock");
}

std::string EntryLock::owner_of(const std::string& work_name) {
    return work_name.substr(0, work_name.find('.'));
}

fs::path EntryLock::scratch() const {
    return store_.work() / (name_ + '.' + unique_suffix());
}

void EntryLock::evict() const {
    const fs::path entry = store_.entry(name_);
    const fs::path trash = scratch();
    if (std::rename(entry.c_str(), trash.c_str()) == 0) {
        // What another user made stays in the work folder until that user's next run.
        if (may_remove(trash)) {
            remove_tree(trash);
        }
    } else if (errno != ENOENT) {
        throw file_failure("remove", entry);
    }
}

} // namespace lockstep
