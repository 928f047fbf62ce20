#include "fetch/http/tool_network.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"

#include <unistd.h>

#include <fmt/format.h>

namespace lockstep::fetch {

const ToolSetting* ToolNetwork::proxy_for(const Url& url) const {
    if (proxies.empty()) {
        return nullptr;
    }
    const std::string host = "://" + url.host();
    for (const std::string& key :
         {url.scheme() + host, url.scheme(), "all" + host, std::string("all")}) {
        if (const ToolSetting* proxy = find_in(proxies, key)) {
            return proxy;
        }
    }
    return nullptr;
}

void ToolNetwork::check_files() const {
    for (const ToolSetting* file : {&certificates, &client_certificate, &client_key}) {
        if (!file->value.empty() && ::access(file->value.c_str(), R_OK) != 0) {
            throw Error(ErrorCode::invalid_input,
                        fmt::format("cannot read the certificate `{}`", printable(file->value)),
                        {fmt::format("{} names it", file->origin)},
                        "correct that setting, or pass `--no-config` to ignore all configuration");
        }
    }
}

} // namespace lockstep::fetch
