#include "install/store/folder.hpp"

#include "base/interrupt.hpp"
#include "install/store/member_path.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <dirent.h>
#include <fcntl.h>
#include <memory>
#include <sys/stat.h>
#include <unistd.h>

namespace lockstep {
namespace {

std::array<timespec, 2> only_modified(std::int64_t seconds) {
    return {timespec{.tv_sec = 0, .tv_nsec = UTIME_OMIT},
            timespec{.tv_sec = seconds, .tv_nsec = 0}};
}

FoundEntry::Kind kind_of(DIR* folder, const dirent& entry) {
    unsigned type = entry.d_type;
    struct stat status{};
    if (type == DT_UNKNOWN &&
        fstatat(dirfd(folder), entry.d_name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
        type = IFTODT(status.st_mode);
    }
    switch (type) {
    case DT_REG:
        return FoundEntry::Kind::file;
    case DT_LNK:
        return FoundEntry::Kind::symlink;
    case DT_DIR:
        return FoundEntry::Kind::folder;
    default:
        return FoundEntry::Kind::special;
    }
}

std::vector<FoundEntry> list_folder(const Folder& root, const std::string& relative) {
    Descriptor opened(openat(root.descriptor(), relative.empty() ? "." : relative.c_str(),
                             O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (!opened && errno == ENOENT) {
        return {};
    }
    const auto close = [](DIR* stream) { closedir(stream); };
    const std::unique_ptr<DIR, decltype(close)> folder(opened ? fdopendir(opened.get()) : nullptr);
    if (!folder) {
        root.fail("list", relative);
    }
    opened.release();
    const std::string lead = relative.empty() ? "" : relative + '/';
    std::vector<FoundEntry> entries;
    errno = 0;
    for (const dirent* entry = nullptr; (entry = readdir(folder.get())) != nullptr; errno = 0) {
        const std::string_view name = entry->d_name;
        if (name != "." && name != "..") {
            entries.push_back({lead + entry->d_name, kind_of(folder.get(), *entry)});
        }
    }
    if (errno != 0) {
        root.fail("list", relative);
    }
    return entries;
}

} // namespace

Folder::Folder(fs::path path)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
    if (!descriptor_) {
        fail("open", "");
    }
}

void Folder::fail(std::string_view action, std::string_view relative) const {
    const int error_number = errno;
    throw file_failure(action, relative.empty() ? path_ : path_ / relative, error_number);
}

void Folder::read(const std::string& relative, const ByteSink& sink) const {
    constexpr std::size_t piece_size = std::size_t{120} * 1024;
    const Descriptor file(
        openat(descriptor(), relative.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (!file) {
        fail("open", relative);
    }
    const auto buffer = std::make_unique_for_overwrite<char[]>(piece_size);
    while (const ssize_t count = ::read(file.get(), buffer.get(), piece_size)) {
        if (count < 0 && errno != EINTR) {
            fail("read", relative);
        }
        check_interrupt();
        if (count > 0) {
            sink({buffer.get(), static_cast<std::size_t>(count)});
        }
    }
}

bool try_set_time(PathAt place, std::int64_t modified) {
    return utimensat(place.folder, place.name, only_modified(modified).data(),
                     AT_SYMLINK_NOFOLLOW) == 0;
}

PathAt FolderCursor::at(const std::string& path) {
    const std::string_view folder = folder_of(path);
    if (!folder.empty() && folder != open_path_) {
        open_path_ = folder;
        open_ = Descriptor(
            openat(root_.descriptor(), open_path_.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    }
    // If the folder cannot be opened, the caller's own call fails with the reason.
    if (folder.empty() || !open_) {
        return {root_.descriptor(), path.c_str()};
    }
    return {open_.get(), path.c_str() + folder.size() + 1};
}

OutputFolder::OutputFolder(fs::path path) : Folder(std::move(path)) {
    // A trial shows what the umask and default ACLs do, and saves a chmod for every file.
    constexpr const char* trial = ".lockstep-trial";
    struct stat status{};
    if (mkdirat(descriptor(), trial, 0755) != 0 || fstatat(descriptor(), trial, &status, 0) != 0 ||
        unlinkat(descriptor(), trial, AT_REMOVEDIR) != 0) {
        fail("write to", "");
    }
    masked_ = (status.st_mode & 0777) != 0755;
    folder_mode_ |= status.st_mode & S_ISGID;
}

bool OutputFolder::try_make_folder(const std::string& relative) const {
    if (mkdirat(descriptor(), relative.c_str(), 0755) != 0) {
        return errno == EEXIST;
    }
    return !masked_ || fchmodat(descriptor(), relative.c_str(), folder_mode_, 0) == 0;
}

Descriptor OutputFolder::try_create(PathAt place, unsigned mode) const {
    Descriptor file(
        openat(place.folder, place.name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    if (file && masked_ && fchmod(file.get(), mode) != 0) {
        return Descriptor();
    }
    return file;
}

void OutputFolder::write(const Descriptor& file, std::string_view data,
                         std::string_view relative) const {
    while (!data.empty()) {
        const ssize_t count = ::write(file.get(), data.data(), data.size());
        if (count >= 0) {
            data.remove_prefix(static_cast<std::size_t>(count));
        } else if (errno != EINTR) {
            fail("write", relative);
        }
    }
}

void OutputFolder::finish(Descriptor file, std::int64_t modified, std::string_view relative) const {
    if (futimens(file.get(), only_modified(modified).data()) != 0 || ::close(file.release()) != 0) {
        fail("write", relative);
    }
}

void OutputFolder::set_time(PathAt place, std::int64_t modified, std::string_view relative) const {
    if (!try_set_time(place, modified)) {
        fail("set the time of", relative);
    }
}

std::vector<FoundEntry> list_tree(const Folder& root,
                                  const std::function<EntryChoice(const FoundEntry&)>& choose) {
    std::vector<FoundEntry> found;
    for (std::vector<std::string> level{""}; !level.empty();) {
        std::vector<std::vector<std::pair<EntryChoice, FoundEntry>>> lists(level.size());
        parallel_for_in_runs(level.size(), 16, [&](std::size_t i) {
            for (FoundEntry& entry : list_folder(root, level[i])) {
                const EntryChoice choice = choose ? choose(entry) : EntryChoice();
                lists[i].emplace_back(choice, std::move(entry));
            }
        });
        level.clear();
        for (auto& list : lists) {
            for (auto& [choice, entry] : list) {
                if (choice.is_entered && entry.kind == FoundEntry::Kind::folder) {
                    level.push_back(entry.path);
                }
                if (choice.is_listed) {
                    found.push_back(std::move(entry));
                }
            }
        }
    }
    std::ranges::sort(found, {}, &FoundEntry::path);
    return found;
}

} // namespace lockstep
