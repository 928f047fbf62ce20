#pragma once

#include "base/url.hpp"

#include <map>
#include <string>

namespace lockstep::fetch {

/// A value of pip's or conda's. It is unset if it is empty.
struct ToolSetting {
    std::string value;
    std::string origin; ///< the file or variable, for messages
};

/// How pip or conda is told to reach its sources.
struct ToolNetwork {
    ToolSetting certificates; ///< a bundle or a folder, trusted besides the usual ones
    ToolSetting client_certificate;
    ToolSetting client_key; ///< unless it is in the certificate's file
    /// By `SCHEME://HOST`, `SCHEME`, `all://HOST` or `all`. An empty one is a direct connection.
    std::map<std::string, ToolSetting> proxies;
    /// The origins whose certificates are not checked, each with the setting that says so.
    std::map<std::string, std::string> unverified;

    bool empty() const {
        return certificates.value.empty() && client_certificate.value.empty() && proxies.empty() &&
               unverified.empty();
    }
    /// Null where the environment decides.
    const ToolSetting* proxy_for(const Url& url) const;
    /// Throws Error if a file that it names cannot be read.
    void check_files() const;
};

} // namespace lockstep::fetch
