#include "cli/invocation.hpp"

#include "base/text.hpp"

namespace lockstep::cli {

Invocation::Invocation(Arguments arguments, Variables environment, Console& console)
    : Session(std::move(environment), console), arguments_(std::move(arguments)),
      console_(console) {
    const auto is_on = [this](const char* name) {
        const std::string setting = to_lower(variable(variables, name));
        return !setting.empty() && setting != "0" && setting != "false" && setting != "no" &&
               setting != "off";
    };
    named_targets = values("--target");
    mirrors = values("--mirror");
    offline = has("--offline") || is_on("LOCKSTEP_OFFLINE");
    no_config = has("--no-config");
    refresh = has("--refresh") || has("--upgrade") || has("--upgrade-package");
    no_build = has("--no-build") || is_on("LOCKSTEP_NO_BUILD");
    dry_run = has("--dry-run");
    on_secret = [this] { console_.hide_secrets_of(variables); };
    on_secret();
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

} // namespace lockstep::cli
