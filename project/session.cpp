#include "project/session.hpp"

#include "base/text.hpp"

namespace lockstep {

std::string Session::target() const {
    return named_targets.empty() ? variable(variables, "LOCKSTEP_TARGET") : named_targets.back();
}

std::vector<std::string> Session::targets() const {
    const std::string given = named_targets.empty() ? target() : join(named_targets, ",");
    std::vector<std::string> names;
    for (const std::string_view name : split(given, ',')) {
        if (!trim(name).empty()) {
            names.emplace_back(trim(name));
        }
    }
    return names;
}

FetchSettings Session::fetch_settings() const {
    return {.cache = cache(),
            .mirrors = mirrors,
            .offline = offline,
            .no_config = no_config,
            .refresh = refresh,
            .variables = variables};
}

Fetcher& Session::fetcher() const {
    if (!fetcher_) {
        fetcher_ = std::make_unique<Fetcher>(fetch_settings(), reporter);
    }
    return *fetcher_;
}

PackageSupply Session::supply(PackageSources& sources,
                              const std::optional<SystemPython>& system_python) const {
    return {.cache = cache(),
            .sources = sources,
            .offline = offline,
            .reporter = reporter,
            .variables = variables,
            .system_python = system_python,
            .no_build = no_build};
}

void Session::close() const {
    if (fetcher_) {
        fetcher_->close();
    }
}

} // namespace lockstep
