#pragma once

#include "base/error.hpp"
#include "base/io/files.hpp"
#include "base/reporter.hpp"

#include <sys/types.h>

namespace lockstep::deploy {

/// The failure for an `unshare` that has set `errno` to `error_number`.
Error namespaces_forbidden(int error_number);

/// The one user namespace in which all of a user's programs on this host mount their images. Linux
/// refuses `process_vm_readv` and `/proc/PID/fd` between sibling namespaces, and MPI needs both.
///
/// A member makes itself known by a record lock on `/dev/zero`. Every host has its own, anybody may
/// lock it, Linux names a lock's holder to whoever asks, and a lock ends with its process. So there
/// is no leader and no file, and a newcomer can join as long as any member lives.
class SharedUserNamespace {
public:
    /// Moves this process, which must have only one thread, into the namespace, and makes that if
    /// it has no member. The user keeps their own IDs. Throws Error where the system forbids it.
    explicit SharedUserNamespace(Reporter& reporter);

    /// Lets newcomers join through the calling child, also after its `execve`. This process serves
    /// for that only while the object lives. Makes only system calls.
    void announce_child() const;

private:
    bool take_turn() const;
    bool join_member(Reporter& reporter) const;

    Descriptor locks_;
    off_t start_;    ///< of this user's range: a byte for taking turns, then one for each namespace
    off_t mark_ = 0; ///< the byte that this namespace's members lock
};

} // namespace lockstep::deploy
