#include "deploy/image/mount.hpp"

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/io/listing.hpp"
#include "base/os/process.hpp"
#include "deploy/image/tools.hpp"
#include "deploy/image/user_namespace.hpp"
#include "install/environment/generation.hpp"

#include <array>
#include <cerrno>
#include <csignal>
#include <fcntl.h>
#include <fmt/format.h>
#include <linux/capability.h>
#include <optional>
#include <poll.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <system_error>
#include <unistd.h>

namespace lockstep::deploy {
namespace {

constexpr const char* without_mounting_hint =
    "where this system forbids such mounts, make a container with `lockstep image --format sif`, "
    "or install on the node's own disk with `lockstep pack` and `lockstep sync --from`";

void require_mount_call(int result, const std::string& action) {
    if (result != 0) {
        throw system_failure("cannot " + action, errno)
            .with_code(ErrorCode::unsupported)
            .with_hint(without_mounting_hint);
    }
}

/// Mounts that the host makes later, as autofs does, still arrive. Whoever may mount without a user
/// namespace gets none.
std::optional<SharedUserNamespace> enter_private_mounts(Reporter& reporter) {
    std::optional<SharedUserNamespace> users;
    try {
        if (::unshare(CLONE_NEWNS) != 0) {
            users.emplace(reporter);
            if (::unshare(CLONE_NEWNS) != 0) {
                throw namespaces_forbidden(errno);
            }
        }
    } catch (const Error& error) {
        throw error.with_hint(without_mounting_hint);
    }
    require_mount_call(::mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr),
                       "make mounts private");
    return users;
}

/// Runs in squashfuse's process before it starts.
void prepare_file_server(const std::optional<SharedUserNamespace>& users) {
    // The server lives as long as the program, and unlike that it closes no stranger's descriptor.
    if (users) {
        users->announce_child();
    }
    // A job that is told to stop still needs its files, to save its work.
    ::setsid();
    for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2}) {
        static_cast<void>(std::signal(number, SIG_IGN));
    }
    // Only an ambient capability survives `execve` for a user other than root.
    constexpr int ambient_option = 47;
    constexpr unsigned long raise_ambient = 2;
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, 2> sets{};
    if (::syscall(SYS_capget, &header, sets.data()) == 0) {
        sets[0].inheritable |= 1U << CAP_SYS_ADMIN;
        ::syscall(SYS_capset, &header, sets.data());
        ::prctl(ambient_option, raise_ambient, static_cast<unsigned long>(CAP_SYS_ADMIN), 0UL, 0UL);
    }
}

dev_t device_at(const fs::path& path) {
    struct stat status{};
    return ::stat(path.c_str(), &status) == 0 ? status.st_dev : 0;
}

/// A squashfuse that serves an image at a folder for as long as it lives.
class FileServer {
public:
    FileServer(const fs::path& program, const fs::path& image, const fs::path& folder,
               const Variables& variables, const std::optional<SharedUserNamespace>& users = {})
        : folder_(folder), unmounted_(device_at(folder)),
          process_({program, "-f", "-o", "ro", image, folder}, variables,
                   [&users] { prepare_file_server(users); }) {
        while (device_at(folder) == unmounted_ || device_at(folder) == 0) {
            check_interrupt();
            if (process_.status()) {
                throw Error(
                    ErrorCode::process, "`squashfuse` failed", {process_.output()},
                    fmt::format("the image may be cut short or damaged; {}", without_mounting_hint))
                    .quoting(process_.output());
            }
            ::poll(nullptr, 0, 1);
        }
    }
    FileServer(const FileServer&) = delete;
    FileServer& operator=(const FileServer&) = delete;
    ~FileServer() {
        if (!folder_.empty()) {
            ::umount2(folder_.c_str(), MNT_DETACH);
        }
    }

    /// Leaves the mount until this process ends.
    void keep() {
        folder_.clear();
        process_.release();
    }

private:
    fs::path folder_;
    dev_t unmounted_;
    BackgroundProcess process_;
};

void mirror_entry(const fs::path& from, const fs::path& to) {
    std::error_code ignored;
    const fs::file_status status = fs::symlink_status(from, ignored);
    if (fs::is_symlink(status)) {
        fs::copy_symlink(from, to, ignored);
        return;
    }
    if (fs::is_directory(status)) {
        make_directories(to);
    } else {
        File(to, O_WRONLY | O_CREAT).close();
    }
    // An entry that has gone, or whose server is down, stays empty.
    ::mount(from.c_str(), to.c_str(), nullptr, MS_BIND | MS_REC, nullptr);
}

/// Covers `folder` with a read-only one that has the same entries, and the folders `addition`.
void extend_folder(const fs::path& folder, const fs::path& addition) {
    const std::vector<std::string> names = names_in(folder);
    const Folder original(folder);
    const fs::path before = fmt::format("/proc/self/fd/{}", original.descriptor());
    require_mount_call(::mount("tmpfs", folder.c_str(), "tmpfs", 0, "mode=755"),
                       fmt::format("mount over `{}`", folder.string()));
    // A path enters what covers the root only by way of `..`.
    const bool is_root = folder == "/";
    const fs::path cover = is_root ? "/.." : folder;
    for (const std::string& name : names) {
        mirror_entry(before / name, cover / name);
    }
    make_directories(cover / addition);
    require_mount_call(
        ::mount(nullptr, cover.c_str(), nullptr, MS_REMOUNT | MS_BIND | MS_RDONLY, nullptr),
        fmt::format("protect `{}`", folder.string()));
    if (is_root) {
        require_mount_call(::chroot(cover.c_str()), "change the root folder");
    }
}

/// A folder of the user's must stay writable, so the way through it is really made. The system's
/// are left as they are, even by root.
void provide_mount_point(const fs::path& prefix) {
    fs::path present = prefix;
    for (std::error_code ignored; !fs::exists(present, ignored);) {
        present = present.parent_path();
    }
    if (present == prefix) {
        return;
    }
    if (present != "/" && present != "/opt" && ::access(present.c_str(), W_OK) == 0) {
        make_directories(prefix);
    } else {
        extend_folder(fs::canonical(present), prefix.lexically_relative(present));
    }
}

fs::path embedded_path(const fs::path& program, const fs::path& image, const Variables& variables) {
    const TemporaryDirectory folder;
    const FileServer server(program, image, folder.path(), variables);
    const auto record = read_generation_record(folder.path());
    if (!record || !record->path.is_absolute() || !record->path.has_relative_path()) {
        throw Error(ErrorCode::invalid_input, "it holds no environment of lockstep's", {},
                    "make one with `lockstep image --format squashfs`");
    }
    return record->path;
}

} // namespace

fs::path mount_image(const fs::path& image, const Variables& variables, Reporter& reporter) try {
    const fs::path plain =
        require_tool({"squashfuse", "squashfuse_ll"}, "squashfuse", "mounting it", variables);
    const fs::path faster = plain.parent_path() / "squashfuse_ll";
    const fs::path program = fs::exists(faster) ? faster : plain;
    const fs::path file = fs::canonical(image);
    require_mount_call(::access("/dev/fuse", R_OK | W_OK), "use `/dev/fuse`");
    const auto users = enter_private_mounts(reporter);
    fs::path prefix = embedded_path(program, file, variables);
    provide_mount_point(prefix);
    FileServer(program, file, fs::canonical(prefix), variables, users).keep();
    return prefix;
} catch (const Error& error) {
    check_interrupt();
    throw error.within(fmt::format("cannot mount `{}`", image.string()));
}

} // namespace lockstep::deploy
