#include "deploy/image/user_namespace.hpp"

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/io/sha256.hpp"
#include "base/text.hpp"

#include <cerrno>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sched.h>
#include <string>
#include <sys/stat.h>
#include <system_error>
#include <unistd.h>

namespace lockstep::deploy {
namespace {

/// A namespace's inode number has 32 bits, and is not 0.
constexpr off_t lock_range_size = off_t{1} << 32;

off_t namespace_number(const Descriptor& space) {
    struct stat status{};
    return ::fstat(space.get(), &status) == 0 ? static_cast<off_t>(status.st_ino) : 0;
}

Descriptor namespace_of(const std::string& process, const char* kind) {
    return Descriptor(
        ::open(fmt::format("/proc/{}/ns/{}", process, kind).c_str(), O_RDONLY | O_CLOEXEC));
}

/// Processes share a range if they have the same IDs, and mean the same by IDs and process numbers.
off_t own_lock_range() {
    const Sha256 digest = Sha256::of(fmt::format("{} {} {} {}", ::geteuid(), ::getegid(),
                                                 namespace_number(namespace_of("self", "user")),
                                                 namespace_number(namespace_of("self", "pid"))));
    std::uint32_t index = 0;
    std::memcpy(&index, digest.bytes().data(), sizeof index);
    return static_cast<off_t>(index >> 2) * lock_range_size;
}

struct flock record_lock(short type, off_t start, off_t length) {
    return {.l_type = type, .l_whence = SEEK_SET, .l_start = start, .l_len = length, .l_pid = 0};
}

bool set_byte_lock(const Descriptor& file, short type, off_t byte) {
    struct flock lock = record_lock(type, byte, 1);
    return ::fcntl(file.get(), F_SETLK, &lock) == 0;
}

void write_own_setting(const std::string& name, const std::string& text) {
    const Descriptor file(::open(("/proc/self/" + name).c_str(), O_WRONLY | O_CLOEXEC));
    if (!file || ::write(file.get(), text.data(), text.size()) <= 0) {
        throw system_failure("cannot set up a user namespace", errno)
            .with_code(ErrorCode::unsupported);
    }
}

void make_user_namespace() {
    const uid_t user = ::geteuid();
    const gid_t group = ::getegid();
    if (::unshare(CLONE_NEWUSER) != 0) {
        throw namespaces_forbidden(errno);
    }
    write_own_setting("setgroups", "deny");
    write_own_setting("uid_map", fmt::format("{0} {0} 1", user));
    write_own_setting("gid_map", fmt::format("{0} {0} 1", group));
}

void warn_of_own_namespace(Reporter& reporter, const std::string& cause) {
    reporter.warning("this program may be unable to share memory with your others on this node: " +
                         cause,
                     "if MPI fails, install on the node's own disk with `lockstep pack` and "
                     "`lockstep sync --from`");
}

} // namespace

Error namespaces_forbidden(int error_number) {
    return {ErrorCode::unsupported,
            "this system does not let users make namespaces",
            {"`unshare` failed: " + to_lower(std::generic_category().message(error_number))}};
}

SharedUserNamespace::SharedUserNamespace(Reporter& reporter)
    : locks_(::open("/dev/zero", O_RDWR | O_CLOEXEC)), start_(own_lock_range()) {
    if (!take_turn()) {
        warn_of_own_namespace(reporter, "`/dev/zero` cannot be locked");
    }
    if (!join_member(reporter)) {
        make_user_namespace();
    }
    mark_ = start_ + namespace_number(namespace_of("self", "user"));
    set_byte_lock(locks_, F_RDLCK, mark_);
    set_byte_lock(locks_, F_UNLCK, start_);
}

void SharedUserNamespace::announce_child() const {
    // Closing the descriptor would drop the lock.
    ::fcntl(locks_.get(), F_SETFD, 0);
    set_byte_lock(locks_, F_RDLCK, mark_);
}

/// A turn lasts a few system calls. The limit keeps a stopped process from holding up the others.
bool SharedUserNamespace::take_turn() const {
    const auto limit = std::chrono::steady_clock::now() + std::chrono::seconds(20);
    while (!set_byte_lock(locks_, F_WRLCK, start_)) {
        if ((errno != EAGAIN && errno != EACCES) || std::chrono::steady_clock::now() > limit) {
            return false;
        }
        check_interrupt();
        ::poll(nullptr, 0, 2);
    }
    return true;
}

bool SharedUserNamespace::join_member(Reporter& reporter) const {
    // A member that has just ended is not named again, so the next question finds another.
    for (pid_t tried = -1;;) {
        struct flock member = record_lock(F_WRLCK, start_ + 1, lock_range_size - 1);
        if (::fcntl(locks_.get(), F_GETLK, &member) != 0 || member.l_type == F_UNLCK) {
            return false;
        }
        // The number tells the member's namespace from that of a process that has taken its ID.
        const Descriptor space = namespace_of(std::to_string(member.l_pid), "user");
        if (start_ + namespace_number(space) == member.l_start &&
            ::setns(space.get(), CLONE_NEWUSER) == 0) {
            return true;
        }
        if (member.l_pid == tried) {
            warn_of_own_namespace(
                reporter, fmt::format("the user namespace of process {} cannot be joined", tried));
            return false;
        }
        tried = member.l_pid;
    }
}

} // namespace lockstep::deploy
