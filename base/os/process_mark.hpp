#pragma once

#include <string>
#include <string_view>

namespace lockstep {

/// Names this process among all processes of all hosts, for all time. It survives `exec` and can
/// be a file name.
std::string own_process_mark();

enum class Liveness {
    alive,
    dead,
    unknown, ///< on another host, in another container, from before a reboot, or not a mark
};

/// What this host can tell of the process with a mark. Fields added after a `+` are ignored.
Liveness liveness_of(std::string_view mark);

/// The host that a mark was made on.
std::string host_of(std::string_view mark);

} // namespace lockstep
