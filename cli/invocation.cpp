#include "cli/invocation.hpp"

#include "base/text.hpp"

namespace lockstep::cli {

Invocation::Invocation(Arguments arguments, Variables variables, Console& console)
    : arguments_(std::move(arguments)), variables_(std::move(variables)), console_(console) {
    console_.hide_secrets_of(variables_);
}

void Invocation::set_variable(const std::string& name, std::string value) {
    variables_[name] = std::move(value);
    console_.hide_secrets_of(variables_);
}

bool Invocation::has(std::string_view option) const {
    return arguments_.contains(option);
}

std::string Invocation::value(std::string_view option) const {
    const std::vector<std::string> given = values(option);
    return given.empty() ? "" : given.back();
}

std::vector<std::string> Invocation::values(std::string_view option) const {
    const auto found = arguments_.find(option);
    return found == arguments_.end() ? std::vector<std::string>() : found->second;
}

std::string Invocation::target() const {
    return has("--target") ? value("--target") : variable(variables_, "LOCKSTEP_TARGET");
}

bool Invocation::offline() const {
    const std::string setting = to_lower(variable(variables_, "LOCKSTEP_OFFLINE"));
    const bool off = setting.empty() || setting == "0" || setting == "false" || setting == "no" ||
                     setting == "off";
    return has("--offline") || !off;
}

fs::path Invocation::cache_dir() const {
    return default_cache_dir(variables_);
}

void Invocation::close() {
    if (fetcher_) {
        fetcher_->close();
    }
}

Fetcher& Invocation::fetcher() {
    if (!fetcher_) {
        const bool upgrading = has("--upgrade") || has("--upgrade-package");
        fetcher_ = std::make_unique<Fetcher>(FetchSettings{.cache_dir = cache_dir(),
                                                           .mirrors = values("--mirror"),
                                                           .offline = offline(),
                                                           .no_config = has("--no-config"),
                                                           .refresh = has("--refresh") || upgrading,
                                                           .variables = variables_},
                                             console_);
    }
    return *fetcher_;
}

} // namespace lockstep::cli
