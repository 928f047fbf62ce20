#pragma once

#include "base/os/workers.hpp"
#include "fetch/http/client.hpp"
#include "fetch/kept_files.hpp"
#include "fetch/pypi/remote_files.hpp"
#include "fetch/reply_cache.hpp"

namespace lockstep::fetch {

/// What every index and channel of one Fetcher works with.
struct Services {
    Client& client;
    ReplyCache& cache;
    KeptFiles& kept;
    RemoteFiles& files;
    WorkerPool& waiters; ///< for tasks that mostly wait for the network
    WorkerPool& parsers; ///< for tasks that mostly compute
};

} // namespace lockstep::fetch
