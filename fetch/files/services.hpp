#pragma once

#include "base/os/workers.hpp"
#include "fetch/config/settings.hpp"
#include "fetch/files/remote_files.hpp"

namespace lockstep::fetch {

/// What indexes and channels work with. Those that are reached in the same way share one.
struct Services {
    /// Requests for pages and metadata that may be under way at once.
    static constexpr std::size_t most_waiters = 48;

    const FetchSettings& settings;
    Reporter& reporter;
    Credentials& credentials;
    const ToolNetwork tool_network{};
    Client client{settings.variables, settings.offline, reporter, credentials, tool_network};
    ReplyCache replies{settings.cache, client, settings.refresh, reporter};
    RemoteFiles files{settings.cache, client, replies};
    WorkerPool waiters{most_waiters};   ///< for tasks that mostly wait for the network
    WorkerPool parsers{usable_cores()}; ///< for tasks that mostly compute
};

} // namespace lockstep::fetch
