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
        all.insert(all.begin(),
                   fmt::format("{} {}", opening, list_in_words(each_in_backticks(requests))));
    }
    return all;
}

} // namespace lockstep
