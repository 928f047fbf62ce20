#pragma once

#include "fetch/config/addresses.hpp"
#include "fetch/files/services.hpp"

#include <map>
#include <memory>
#include <mutex>
#include <set>

namespace lockstep::fetch {

/// Chooses how a source is reached. Where pip or conda would ask the same server, that tool's
/// certificates and proxies apply, to the source and to whatever it links or redirects to. Such
/// sources share Services of their own. Safe to use from any thread.
class Routes {
public:
    Routes(Services& usual, MachineAddresses& machine) : usual_(usual), machine_(machine) {}

    Services& services_for(const Address& address, SourceKind kind);
    /// Hands the client the login that the other tool has for this very address, if any.
    void adopt_tools_login(const Address& address, SourceKind kind);
    /// As Fetcher::close.
    void close();

private:
    const ToolConfiguration* tool_for(const Address& address, SourceKind kind);

    Services& usual_;
    MachineAddresses& machine_;
    std::mutex mutex_;
    std::map<const ToolConfiguration*, std::unique_ptr<Services>> by_tool_;
    std::set<std::string> warned_origins_;
    bool is_closed_ = false;
};

} // namespace lockstep::fetch
