#pragma once

// Answers the kernel's FUSE requests from a folder, and logs and delays those that are trips.

#include "inodes.hpp"

#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <dirent.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <mutex>
#include <set>
#include <shared_mutex>
#include <string>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <thread>
#include <unistd.h>
#include <vector>

namespace shared_fs {

// Parts of protocol 7.31 that old kernel headers lack.
constexpr std::uint32_t protocol_minor = 31, parallel_dirops = 1 << 18, cache_symlinks = 1 << 23;
constexpr std::uint32_t cache_listing = 1 << 3;
struct InitReply {
    std::uint32_t major, minor, max_readahead, flags;
    std::uint16_t max_background, congestion_threshold;
    std::uint32_t max_write;
};

constexpr std::uint32_t largest_write = 128 << 10;
constexpr std::uint64_t forever = 1'000'000;

template <class Result>
Result checked(Result result) {
    if (result < 0) {
        throw Refusal{errno};
    }
    return result;
}

template <class Value>
std::string bytes_of(const Value& value) {
    return {reinterpret_cast<const char*>(&value), sizeof value};
}

struct Handle {
    int descriptor = -1;
    std::atomic<std::uint64_t> next_read = 0, next_write = UINT64_MAX;
    std::vector<std::string> listing;
};

struct Request {
    const fuse_in_header& header;
    const char* body;

    template <class Arguments>
    const Arguments& as() const {
        return *reinterpret_cast<const Arguments*>(body);
    }
    template <class Arguments>
    const char* after() const {
        return body + sizeof(Arguments);
    }
    template <class Arguments>
    Handle& handle() const {
        return *reinterpret_cast<Handle*>(as<Arguments>().fh);
    }
};

class Server {
public:
    /// Until `started`, the command only enters its working folder, and that does not count.
    Server(int device, int folder, std::FILE* log, useconds_t delay,
           const std::atomic<bool>& started)
        : device_(device), folder_(folder), log_(log), delay_(delay), started_(started) {}

    /// Starts a thread. One more starts whenever all are busy, so no request waits for another.
    void grow() {
        ++idle_;
        std::thread([this] { serve(); }).detach();
    }

    void record(const char* kind, std::uint64_t number, const std::string& path = "") {
        std::fprintf(log_, "%s %llu %s%c", kind, static_cast<unsigned long long>(number),
                     path.c_str(), 0);
    }

private:
    void serve() {
        prctl(PR_SET_TIMERSLACK, 1);
        std::vector<char> buffer(largest_write + 4096);
        while (read(device_, buffer.data(), buffer.size()) > 0 || errno != ENODEV) {
            auto& header = *reinterpret_cast<fuse_in_header*>(buffer.data());
            if (header.len == 0) {
                continue;
            }
            if (--idle_ == 0) {
                grow();
            }
            reply({header, buffer.data() + sizeof header});
            header.len = 0;
            ++idle_;
        }
    }

    void reply(const Request& request) {
        const auto opcode = request.header.opcode;
        if (opcode == FUSE_INTERRUPT) {
            const std::lock_guard lock(interrupts_mutex_);
            interrupted_.insert(request.as<fuse_interrupt_in>().unique);
        }
        if (opcode == FUSE_INTERRUPT || opcode == FUSE_FORGET || opcode == FUSE_BATCH_FORGET) {
            return;
        }
        fuse_out_header header{.len = sizeof header, .error = 0, .unique = request.header.unique};
        std::string body;
        try {
            body = answer(request, tree_.node(request.header.nodeid));
        } catch (const Refusal& refusal) {
            header.error = -refusal.number;
        }
        header.len += static_cast<std::uint32_t>(body.size());
        const iovec parts[] = {{&header, sizeof header}, {body.data(), body.size()}};
        // This fails only if the caller has gone.
        [[maybe_unused]] const auto written = writev(device_, parts, 2);
    }

    std::string answer(const Request& request, Node* node) {
        switch (request.header.opcode) {
        case FUSE_INIT:
            return begin(request.as<fuse_init_in>());
        case FUSE_LOOKUP:
            return look_up({node, request.body});
        case FUSE_GETATTR:
            record("other", 0, "getattr");
            return attributes(node);
        case FUSE_SETATTR:
            return change(node, request.as<fuse_setattr_in>());
        case FUSE_READLINK:
            return read_link(node);
        case FUSE_STATFS:
            return space();
        case FUSE_MKDIR:
        case FUSE_MKNOD:
        case FUSE_SYMLINK:
        case FUSE_CREATE:
            return make(request, node);
        case FUSE_LINK:
            return link(request, node);
        case FUSE_UNLINK:
            return remove({node, request.body}, 0);
        case FUSE_RMDIR:
            return remove({node, request.body}, AT_REMOVEDIR);
        case FUSE_RENAME:
            return rename(request, node);
        case FUSE_OPEN:
        case FUSE_OPENDIR:
            return open(request, node);
        case FUSE_READ:
            return read_file(request, node);
        case FUSE_WRITE:
            return write_file(request, node);
        case FUSE_READDIR:
            return list(request, node);
        case FUSE_SETLK:
        case FUSE_SETLKW:
            return lock_file(request);
        case FUSE_FSYNC:
        case FUSE_FSYNCDIR:
            trip("fsync", node);
            checked(fsync(request.handle<fuse_fsync_in>().descriptor));
            return "";
        case FUSE_RELEASE:
        case FUSE_RELEASEDIR:
            return release(node, &request.handle<fuse_release_in>());
        default:
            throw Refusal{ENOSYS};
        }
    }

    std::string path(const Name& name) { return tree_.path(name.first) + "/" + name.second; }
    std::string path(const Node* node) { return tree_.path(node); }
    static int no_follow(const std::string& path) {
        return path[0] == '/' ? 0 : AT_SYMLINK_NOFOLLOW;
    }

    /// Logs and waits. The result keeps renames away, so that paths stay true.
    template <class Place>
    std::shared_lock<std::shared_mutex> trip(const char* kind, const Place& place) {
        if (started_) {
            record(kind, 0, path(place));
            std::this_thread::sleep_for(std::chrono::microseconds(delay_));
        }
        return std::shared_lock(renaming_);
    }

    struct stat status_of(const std::string& path) const {
        struct stat status{};
        checked(fstatat(folder_, path.c_str(), &status, no_follow(path)));
        return status;
    }

    static fuse_attr attributes_of(const struct stat& status) {
        fuse_attr result{};
        result.ino = status.st_ino;
        result.size = static_cast<std::uint64_t>(status.st_size);
        result.blocks = static_cast<std::uint64_t>(status.st_blocks);
        const auto set = [](const timespec& time, auto& seconds, auto& nanoseconds) {
            seconds = static_cast<std::uint64_t>(time.tv_sec);
            nanoseconds = static_cast<std::uint32_t>(time.tv_nsec);
        };
        set(status.st_atim, result.atime, result.atimensec);
        set(status.st_mtim, result.mtime, result.mtimensec);
        set(status.st_ctim, result.ctime, result.ctimensec);
        result.mode = status.st_mode;
        result.nlink = static_cast<std::uint32_t>(status.st_nlink);
        result.uid = status.st_uid;
        result.gid = status.st_gid;
        result.blksize = static_cast<std::uint32_t>(status.st_blksize);
        return result;
    }

    /// Without FUSE_ASYNC_READ, the kernel reads ahead in order, so that counts repeat.
    static std::string begin(const fuse_init_in& offer) {
        const std::uint32_t wanted = FUSE_ATOMIC_O_TRUNC | FUSE_BIG_WRITES | FUSE_FLOCK_LOCKS |
                                     parallel_dirops | cache_symlinks;
        return bytes_of(InitReply{FUSE_KERNEL_VERSION, protocol_minor, offer.max_readahead,
                                  offer.flags & wanted, 1024, 1024, largest_write});
    }

    fuse_entry_out entry(const Name& name) {
        const struct stat status = status_of(path(name));
        fuse_entry_out result{};
        result.nodeid = reinterpret_cast<std::uint64_t>(tree_.add(name, status.st_ino));
        result.entry_valid = result.attr_valid = forever;
        result.attr = attributes_of(status);
        return result;
    }

    /// The kernel forgets names when memory is short, and that is not to change the count.
    std::string look_up(const Name& name) {
        struct stat status{};
        const bool is_repeated =
            fstatat(folder_, path(name).c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            tree_.knows(name, status.st_ino);
        if (is_repeated) {
            record("other", 0, "repeated lookup");
        }
        const auto steady = is_repeated ? std::shared_lock(renaming_) : trip("lookup", name);
        try {
            return bytes_of(entry(name));
        } catch (const Refusal& refusal) {
            if (refusal.number != ENOENT) {
                throw;
            }
            fuse_entry_out absent{};
            absent.entry_valid = forever;
            return bytes_of(absent);
        }
    }

    /// No trip: the kernel asks only after its own changes, whose replies would carry the answer.
    std::string attributes(const Node* node) {
        const std::shared_lock steady(renaming_);
        fuse_attr_out result{};
        result.attr_valid = forever;
        result.attr = attributes_of(status_of(path(node)));
        return bytes_of(result);
    }

    std::string change(const Node* node, const fuse_setattr_in& wanted) {
        const auto has = [&](std::uint32_t bits) { return (wanted.valid & bits) != 0; };
        const auto time = [&](std::uint32_t bit, std::uint32_t now, auto seconds, auto fraction) {
            const long given = has(now) ? UTIME_NOW : static_cast<long>(fraction);
            return timespec{static_cast<time_t>(seconds), has(bit) ? given : UTIME_OMIT};
        };
        auto steady = trip(has(FATTR_SIZE)              ? "truncate"
                           : has(FATTR_MODE)            ? "chmod"
                           : has(FATTR_UID | FATTR_GID) ? "chown"
                                                        : "utimes",
                           node);
        const std::string file = path(node);
        if (has(FATTR_MODE)) {
            checked(fchmodat(folder_, file.c_str(), wanted.mode, 0));
        }
        if (has(FATTR_UID | FATTR_GID)) {
            checked(fchownat(folder_, file.c_str(), has(FATTR_UID) ? wanted.uid : ~0U,
                             has(FATTR_GID) ? wanted.gid : ~0U, no_follow(file)));
        }
        if (has(FATTR_SIZE)) {
            checked(truncate(file.c_str(), static_cast<off_t>(wanted.size)));
        }
        if (has(FATTR_ATIME | FATTR_MTIME)) {
            const timespec times[] = {
                time(FATTR_ATIME, FATTR_ATIME_NOW, wanted.atime, wanted.atimensec),
                time(FATTR_MTIME, FATTR_MTIME_NOW, wanted.mtime, wanted.mtimensec)};
            checked(utimensat(folder_, file.c_str(), times, no_follow(file)));
        }
        steady.unlock();
        return attributes(node);
    }

    std::string read_link(const Node* node) {
        record("other", 0, "readlink");
        const std::shared_lock steady(renaming_);
        std::string target(4096, 0);
        target.resize(static_cast<std::size_t>(
            checked(readlinkat(folder_, path(node).c_str(), target.data(), target.size()))));
        return target;
    }

    std::string space() {
        record("other", 0, "statfs");
        struct statvfs status{};
        checked(fstatvfs(folder_, &status));
        const auto block = static_cast<std::uint32_t>(status.f_frsize);
        return bytes_of(fuse_kstatfs{status.f_blocks,
                                     status.f_bfree,
                                     status.f_bavail,
                                     status.f_files,
                                     status.f_ffree,
                                     block,
                                     255,
                                     block,
                                     0,
                                     {}});
    }

    std::string make(const Request& request, Node* parent) {
        const auto opcode = request.header.opcode;
        const auto [kind, text] =
            opcode == FUSE_MKDIR    ? std::pair("mkdir", request.after<fuse_mkdir_in>())
            : opcode == FUSE_MKNOD  ? std::pair("create", request.after<fuse_mknod_in>())
            : opcode == FUSE_CREATE ? std::pair("create", request.after<fuse_create_in>())
                                    : std::pair("symlink", request.body);
        const Name name{parent, text};
        const auto steady = trip(kind, name);
        const std::string file = path(name);
        int descriptor = -1;
        if (opcode == FUSE_MKDIR) {
            checked(mkdirat(folder_, file.c_str(), request.as<fuse_mkdir_in>().mode));
        } else if (opcode == FUSE_MKNOD) {
            checked(mknodat(folder_, file.c_str(), request.as<fuse_mknod_in>().mode, 0));
        } else if (opcode == FUSE_SYMLINK) {
            checked(symlinkat(text + name.second.size() + 1, folder_, file.c_str()));
        } else {
            const auto& wanted = request.as<fuse_create_in>();
            descriptor = checked(
                openat(folder_, file.c_str(), open_flags(wanted.flags) | O_CREAT, wanted.mode));
        }
        if (request.header.uid != geteuid()) {
            const bool inherits = (status_of(path(parent)).st_mode & S_ISGID) != 0;
            checked(fchownat(folder_, file.c_str(), request.header.uid,
                             inherits ? ~0U : request.header.gid, AT_SYMLINK_NOFOLLOW));
        }
        const fuse_entry_out made = entry(name);
        return bytes_of(made) + (descriptor < 0 ? "" : hold(tree_.node(made.nodeid), descriptor));
    }

    std::string link(const Request& request, Node* parent) {
        const Name name{parent, request.after<fuse_link_in>()};
        const auto steady = trip("link", name);
        const std::string from = path(tree_.node(request.as<fuse_link_in>().oldnodeid));
        checked(linkat(folder_, from.c_str(), folder_, path(name).c_str(), 0));
        return bytes_of(entry(name));
    }

    std::string remove(const Name& name, int flags) {
        trip("remove", name);
        const std::lock_guard alone(renaming_);
        const struct stat status = status_of(path(name));
        checked(unlinkat(folder_, path(name).c_str(), flags));
        tree_.remove(name, status);
        return "";
    }

    /// As on NFS, there is no rename with flags, such as an exchange.
    std::string rename(const Request& request, Node* parent) {
        const Name from{parent, request.after<fuse_rename_in>()};
        const Name to{tree_.node(request.as<fuse_rename_in>().newdir),
                      request.after<fuse_rename_in>() + from.second.size() + 1};
        trip("rename", to);
        const std::lock_guard alone(renaming_);
        const struct stat moved = status_of(path(from));
        struct stat replaced{};
        const bool replaces =
            fstatat(folder_, path(to).c_str(), &replaced, AT_SYMLINK_NOFOLLOW) == 0;
        checked(renameat(folder_, path(from).c_str(), folder_, path(to).c_str()));
        if (replaces) {
            tree_.remove(to, replaced);
        }
        tree_.remove(from, moved, true);
        tree_.add(to, moved.st_ino);
        return "";
    }

    static int open_flags(std::uint32_t flags) {
        return static_cast<int>(flags) & (O_ACCMODE | O_APPEND | O_TRUNC | O_EXCL);
    }

    std::string hold(Node* node, int descriptor, std::uint32_t flags = 0) {
        auto* handle = new Handle;
        handle->descriptor = descriptor;
        tree_.opened(node, descriptor);
        return bytes_of(
            fuse_open_out{reinterpret_cast<std::uint64_t>(handle), FOPEN_KEEP_CACHE | flags, 0});
    }

    std::string open(const Request& request, Node* node) {
        const bool is_folder = request.header.opcode == FUSE_OPENDIR;
        const auto steady = is_folder ? std::shared_lock(renaming_) : trip("open", node);
        const int flags = open_flags(request.as<fuse_open_in>().flags);
        return hold(node, checked(openat(folder_, path(node).c_str(), flags)),
                    is_folder ? cache_listing : 0);
    }

    std::string release(Node* node, const Handle* handle) {
        tree_.closed(node, handle->descriptor);
        close(handle->descriptor);
        delete handle;
        return "";
    }

    std::string read_file(const Request& request, const Node* node) {
        const auto& wanted = request.as<fuse_read_in>();
        Handle& handle = request.handle<fuse_read_in>();
        if (handle.next_read.exchange(wanted.offset + wanted.size) != wanted.offset) {
            trip("read", node);
        }
        std::string data(wanted.size, 0);
        data.resize(static_cast<std::size_t>(checked(pread(
            handle.descriptor, data.data(), data.size(), static_cast<off_t>(wanted.offset)))));
        record("bytes", data.size(), path(node));
        return data;
    }

    std::string write_file(const Request& request, const Node* node) {
        const auto& wanted = request.as<fuse_write_in>();
        Handle& handle = request.handle<fuse_write_in>();
        if (handle.next_write.exchange(wanted.offset + wanted.size) != wanted.offset) {
            trip("write", node);
        }
        const auto written = checked(pwrite(handle.descriptor, request.after<fuse_write_in>(),
                                            wanted.size, static_cast<off_t>(wanted.offset)));
        return bytes_of(fuse_write_out{static_cast<std::uint32_t>(written), 0});
    }

    std::string list(const Request& request, const Node* node) {
        const auto& wanted = request.as<fuse_read_in>();
        Handle& handle = request.handle<fuse_read_in>();
        if (wanted.offset == 0 || handle.listing.empty()) {
            trip("list", node);
            handle.listing.clear();
            DIR* folder = fdopendir(checked(openat(handle.descriptor, ".", O_RDONLY)));
            while (const dirent* found = readdir(folder)) {
                const std::uint64_t numbers[] = {found->d_ino, handle.listing.size() + 1};
                const std::uint32_t sizes[] = {
                    static_cast<std::uint32_t>(std::strlen(found->d_name)), found->d_type};
                std::string line = bytes_of(numbers) + bytes_of(sizes) + found->d_name;
                line.resize(FUSE_DIRENT_ALIGN(line.size()));
                handle.listing.push_back(line);
            }
            closedir(folder);
        }
        std::string lines;
        for (auto next = wanted.offset; next < handle.listing.size() &&
                                        lines.size() + handle.listing[next].size() <= wanted.size;
             ++next) {
            lines += handle.listing[next];
        }
        return lines;
    }

    /// Locks the file beneath, so that two mounts exclude each other as two nodes do. The kernel
    /// tells of a holder's `close` only after that returns, so even a try waits a moment.
    std::string lock_file(const Request& request) {
        record("other", 0, "flock");
        const auto type = request.as<fuse_lk_in>().lk.type;
        const int operation = type == F_RDLCK ? LOCK_SH : type == F_WRLCK ? LOCK_EX : LOCK_UN;
        for (int tries = 0;
             flock(request.handle<fuse_lk_in>().descriptor, operation | LOCK_NB) != 0; ++tries) {
            if (errno != EWOULDBLOCK || (request.header.opcode == FUSE_SETLK && tries == 4)) {
                throw Refusal{errno};
            }
            usleep(5000);
            const std::lock_guard lock(interrupts_mutex_);
            if (interrupted_.erase(request.header.unique) != 0) {
                throw Refusal{EINTR};
            }
        }
        return "";
    }

    int device_, folder_;
    std::FILE* log_;
    useconds_t delay_;
    const std::atomic<bool>& started_;
    Tree tree_;
    std::shared_mutex renaming_;
    std::atomic<int> idle_ = 0;
    std::mutex interrupts_mutex_;
    std::set<std::uint64_t> interrupted_;
};

} // namespace shared_fs
