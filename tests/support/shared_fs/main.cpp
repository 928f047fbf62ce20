// Usage: shared-fs FOLDER LOG DELAY_MICROSECONDS COMMAND...
//
// A stand-in for a cluster's shared file system, as one fresh node sees it. In a mount namespace of
// its own, it covers FOLDER with a passthrough FUSE of the same files, and serves until COMMAND
// ends. The kernel may cache every answer for good. Each trip waits for the delay, and is logged.
// __init__.py describes the trips and reads the log, whose records are `KIND NUMBER PATH\0`.

#include "server.hpp"

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fcntl.h>
#include <new>
#include <sched.h>
#include <string>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

namespace {

constexpr int cannot_mount = 125;

void require(bool done, const char* step) {
    if (!done) {
        std::fprintf(stderr, "shared-fs: cannot %s: %s\n", step, std::strerror(errno));
        _exit(cannot_mount);
    }
}

void write_setting(const char* path, const std::string& text) {
    const int file = open(path, O_WRONLY);
    require(file >= 0 && write(file, text.data(), text.size()) > 0, "map the user");
    close(file);
}

/// Gives the device from which the mount's requests are read.
int mount_privately(const char* folder) {
    const std::string user = std::to_string(geteuid()), group = std::to_string(getegid());
    if (unshare(CLONE_NEWNS) != 0) {
        require(unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0, "make a mount namespace");
        write_setting("/proc/self/setgroups", "deny");
        write_setting("/proc/self/uid_map", user + " " + user + " 1");
        write_setting("/proc/self/gid_map", group + " " + group + " 1");
    }
    require(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0, "make mounts private");
    // The server works in a detached copy of the folder. So it never waits for itself, and /proc
    // does not show it among the users of the command's files.
    require(mount(folder, folder, nullptr, MS_BIND | MS_REC, nullptr) == 0 && chdir(folder) == 0 &&
                umount2(folder, MNT_DETACH) == 0,
            "enter the folder");
    const int device = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    require(device >= 0, "open /dev/fuse");
    const std::string options = "fd=" + std::to_string(device) + ",user_id=" + user +
                                ",group_id=" + group +
                                ",rootmode=40000,allow_other,default_permissions";
    require(mount("shared-fs", folder, "fuse", MS_NOSUID | MS_NODEV, options.c_str()) == 0,
            "mount");
    return device;
}

std::uint64_t microseconds(const timeval& time) {
    return static_cast<std::uint64_t>(time.tv_sec * 1'000'000 + time.tv_usec);
}

} // namespace

int main(int count, char** arguments) {
    errno = EINVAL;
    require(count > 4, "run without FOLDER LOG DELAY_MICROSECONDS COMMAND");
    const char* start = getcwd(nullptr, 0);
    std::FILE* log = std::fopen(arguments[2], "we");
    require(start != nullptr && log != nullptr, "open the log");
    const int device = mount_privately(arguments[1]);
    void* page = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require(page != MAP_FAILED, "share memory");
    auto* started = new (page) std::atomic<bool>(false);
    const pid_t child = fork();
    require(child >= 0, "fork");
    if (child == 0) {
        close(device);
        require(chdir(start) == 0, "enter the working folder");
        *started = true;
        execvp(arguments[4], arguments + 4);
        require(false, "start the command");
    }
    umask(0);
    std::signal(SIGINT, SIG_IGN);
    rlimit files{};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    shared_fs::Server server(device, open(".", O_RDONLY), log,
                             static_cast<useconds_t>(std::strtoul(arguments[3], nullptr, 10)),
                             *started);
    server.grow();
    int status = 0;
    rusage usage{};
    require(wait4(child, &status, 0, &usage) == child, "wait for the command");
    server.record("cpu", microseconds(usage.ru_utime) + microseconds(usage.ru_stime));
    flockfile(log);
    std::fflush(log);
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}
