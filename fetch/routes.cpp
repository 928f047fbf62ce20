#include "fetch/routes.hpp"

#include "base/lists.hpp"
#include "packages/sources.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace lockstep::fetch {

const ToolConfiguration* Routes::tool_for(const Address& address, SourceKind kind) try {
    if (address.url.is_file()) {
        return nullptr;
    }
    if (kind == SourceKind::channel) {
        return &machine_.other_tools_channels();
    }
    return &machine_.other_tools_indexes();
} catch (const Error&) {
    return nullptr; // an address that depended on a faulty file has failed already
}

Services& Routes::services_for(const Address& address, SourceKind kind) {
    const ToolConfiguration* tool = tool_for(address, kind);
    if (tool == nullptr || tool->network.empty()) {
        return usual_;
    }
    const std::string origin = address.url.origin();
    const bool is_built_in = Addresses(machine_, {}, {}).source_of(address.url) != direct_source;
    if (!is_built_in && !contains(transformed(tool->addresses, &Url::origin), origin)) {
        return usual_;
    }
    const std::lock_guard lock(mutex_);
    if (is_closed_) {
        return usual_;
    }
    if (const std::string* setting = find_in(tool->network.unverified, origin);
        setting != nullptr && address.url.scheme() == "https" &&
        warned_origins_.insert(origin).second) {
        usual_.reporter.warning(
            fmt::format("the certificate of `{}` is not checked, as {} asks", address.url.host(),
                        *setting),
            "to have it checked, remove that setting and name your site's certificates instead");
    }
    auto& services = by_tool_[tool];
    if (!services) {
        services = std::make_unique<Services>(usual_.settings, usual_.reporter, usual_.credentials,
                                              tool->network);
    }
    return *services;
}

void Routes::adopt_tools_login(const Address& address, SourceKind kind) {
    if (const ToolConfiguration* tool = tool_for(address, kind)) {
        for (const Url& url : tool->addresses) {
            if (url.has_login() && address.url.path_below(url) == "") {
                usual_.credentials.adopt("", url);
            }
        }
    }
}

void Routes::close() {
    std::vector<Services*> all{&usual_};
    {
        const std::lock_guard lock(mutex_);
        is_closed_ = true;
        for (const auto& [tool, services] : by_tool_) {
            all.push_back(services.get());
        }
    }
    for (Services* services : all) {
        services->client.close();
    }
    for (Services* services : all) {
        services->waiters.close();
        services->parsers.close();
    }
}

} // namespace lockstep::fetch
