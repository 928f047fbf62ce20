#include "resolver/interface/resolution.hpp"

#include "base/text.hpp"

#include "packages/pypi/name.hpp"
#include <fmt/format.h>

namespace lockstep {

bool ResolveRequest::upgrades(std::string_view name) const {
    return std::ranges::any_of(upgrade, [&](const std::string& given) {
        return pypi::normalize_name(given) == pypi::normalize_name(name);
    });
}

std::vector<std::string> Conflict::sentences(std::string_view opening) const {
    std::vector<std::string> all = causes;
    if (!requests.empty()) {
        all.insert(all.begin(), fmt::format("{} {}", opening, list_in_backticks(requests)));
    }
    return all;
}

std::string list_in_backticks(std::vector<std::string> parts, std::string_view last) {
    for (std::string& part : parts) {
        part = fmt::format("`{}`", part);
    }
    return list_in_words(parts, last);
}

} // namespace lockstep
