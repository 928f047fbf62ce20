// Preloaded into lockstep to count, fail or interrupt the calls that change a file system.
// shim.py explains the settings.
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static atomic_long calls;
static long signal_at, full_at, signal_number, is_shared;
static int log_file = -1;
static const char *failures, *own_device;

static long number(const char* name) {
    const char* text = getenv(name);
    return text ? strtol(text, NULL, 10) : 0;
}

__attribute__((constructor)) static void configure(void) {
    signal_at = number("SHIM_SIGNAL_AT");
    signal_number = number("SHIM_SIGNAL");
    full_at = number("SHIM_FULL_AT");
    is_shared = number("SHIM_SHARED");
    failures = getenv("SHIM_FAIL");
    own_device = getenv("SHIM_OWN_DEVICE");
    const char* log = getenv("SHIM_LOG");
    if (log) {
        log_file = REAL(open)(log, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0666);
    }
    unsetenv("LD_PRELOAD");
}

static void locate(char full[PATH_MAX], int folder, const char* path) {
    ssize_t length = 0;
    if (path[0] != '/') {
        char link[64] = "/proc/self/cwd";
        if (folder != AT_FDCWD) {
            snprintf(link, sizeof link, "/proc/self/fd/%d", folder);
        }
        length = readlink(link, full, PATH_MAX - 1);
        length = length < 0 ? 0 : length;
    }
    snprintf(full + length, PATH_MAX - length, "%s%s", length && path[0] ? "/" : "", path);
}

static int fail_with(int error) {
    errno = error;
    return 1;
}

static int is_set_to_fail(const char* call) {
    char key[32];
    const int length = snprintf(key, sizeof key, " %s=", call);
    const char* found = failures ? strstr(failures, key) : NULL;
    return found && fail_with((int)strtol(found + length, NULL, 10));
}

enum Space { needs_none, needs_space };

// Whether the call must fail, with errno set.
static int intercept(const char* call, enum Space space, int folder, const char* path) {
    char full[PATH_MAX];
    locate(full, folder, path ? path : "");
    if (full[0] != '/' || strncmp(full, "/dev/pts", 8) == 0) {
        return 0; // a pipe, socket or terminal
    }
    const long index = ++calls;
    if (log_file >= 0) {
        char line[PATH_MAX + 32];
        syscall(SYS_write, log_file, line, snprintf(line, sizeof line, "%s %s\n", call, full));
    }
    if (index == signal_at) {
        kill(getpid(), (int)signal_number);
    }
    if (space == needs_space && full_at > 0 && index >= full_at) {
        return fail_with(ENOSPC);
    }
    return is_set_to_fail(call);
}

static int is_on_own_device(int folder, const char* path) {
    char full[PATH_MAX];
    locate(full, folder, path);
    return strncmp(full, own_device, strlen(own_device)) == 0;
}

static int crosses_devices(int from_folder, const char* from, int to_folder, const char* to) {
    return own_device && is_on_own_device(from_folder, from) != is_on_own_device(to_folder, to) &&
           fail_with(EXDEV);
}

static int open_file(int folder, const char* path, int flags, va_list rest) {
    const int creates = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
    const mode_t mode = creates ? va_arg(rest, mode_t) : 0;
    if (creates && intercept("create", needs_space, folder, path)) {
        return -1;
    }
    return REAL(openat)(folder, path, flags, mode);
}

#define OPEN(name, folder, ...)                                                                    \
    int name(__VA_ARGS__, int flags, ...) {                                                        \
        va_list rest;                                                                              \
        va_start(rest, flags);                                                                     \
        const int result = open_file(folder, path, flags, rest);                                   \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }
OPEN(open, AT_FDCWD, const char* path)
OPEN(open64, AT_FDCWD, const char* path)
OPEN(openat, folder, int folder, const char* path)
OPEN(openat64, folder, int folder, const char* path)

ssize_t write(int file, const void* data, size_t size) {
    return file > 2 && intercept("write", needs_space, file, "") ? -1
                                                                 : REAL(write)(file, data, size);
}
ssize_t pwrite(int file, const void* data, size_t size, off_t at) {
    return intercept("write", needs_space, file, "") ? -1 : REAL(pwrite)(file, data, size, at);
}
int fsync(int file) {
    return intercept("fsync", needs_none, file, "") ? -1 : REAL(fsync)(file);
}
int syncfs(int file) {
    return intercept("syncfs", needs_none, file, "") ? -1 : REAL(syncfs)(file);
}
int mkdirat(int folder, const char* path, mode_t mode) {
    const enum Space space = faccessat(folder, path, F_OK, 0) == 0 ? needs_none : needs_space;
    return intercept("mkdir", space, folder, path) ? -1 : REAL(mkdirat)(folder, path, mode);
}
int mkdir(const char* path, mode_t mode) {
    return mkdirat(AT_FDCWD, path, mode);
}
int symlinkat(const char* target, int folder, const char* path) {
    return intercept("symlink", needs_space, folder, path) ? -1
                                                           : REAL(symlinkat)(target, folder, path);
}
int symlink(const char* target, const char* path) {
    return symlinkat(target, AT_FDCWD, path);
}
int linkat(int from_folder, const char* from, int folder, const char* path, int flags) {
    return intercept("link", needs_space, folder, path) ||
                   crosses_devices(from_folder, from, folder, path)
               ? -1
               : REAL(linkat)(from_folder, from, folder, path, flags);
}
int link(const char* from, const char* path) {
    return linkat(AT_FDCWD, from, AT_FDCWD, path, 0);
}
int renameat(int from_folder, const char* from, int folder, const char* path) {
    return intercept("rename", needs_none, folder, path) ||
                   crosses_devices(from_folder, from, folder, path)
               ? -1
               : REAL(renameat)(from_folder, from, folder, path);
}
int rename(const char* from, const char* path) {
    return renameat(AT_FDCWD, from, AT_FDCWD, path);
}
int unlinkat(int folder, const char* path, int flags) {
    return intercept("remove", needs_none, folder, path) ? -1 : REAL(unlinkat)(folder, path, flags);
}
int unlink(const char* path) {
    return unlinkat(AT_FDCWD, path, 0);
}
int rmdir(const char* path) {
    return unlinkat(AT_FDCWD, path, AT_REMOVEDIR);
}
int fchmod(int file, mode_t mode) {
    return intercept("chmod", needs_none, file, "") ? -1 : REAL(fchmod)(file, mode);
}
int utimensat(int folder, const char* path, const struct timespec times[2], int flags) {
    return intercept("touch", needs_none, folder, path)
               ? -1
               : REAL(utimensat)(folder, path, times, flags);
}

int flock(int file, int operation) {
    // As on NFS, an exclusive lock needs a file that is open for writing.
    if ((operation & LOCK_EX) && (fcntl(file, F_GETFL) & O_ACCMODE) == O_RDONLY) {
        return -fail_with(EBADF);
    }
    return is_set_to_fail("flock") ? -1 : REAL(flock)(file, operation);
}

#define STATFS(name)                                                                               \
    int name(const char* path, struct name* status) {                                              \
        const int result = REAL(name)(path, status);                                               \
        if (result == 0 && is_shared) {                                                            \
            status->f_type = 0x6969; /* NFS */                                                     \
        }                                                                                          \
        return result;                                                                             \
    }
STATFS(statfs)
STATFS(statfs64)
