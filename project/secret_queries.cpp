#include "project/secret_queries.hpp"

#include "base/text.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

/// The name of the first field of the query that looks like a secret, or "".
std::string secret_field_of(std::string_view url) {
    url = url.substr(0, url.find('#'));
    const std::size_t start = url.find('?');
    for (const std::string_view field :
         split(start == url.npos ? "" : url.substr(start + 1), '&')) {
        const std::size_t equals = field.find('=');
        const std::string name = to_lower(field.substr(0, equals));
        const bool is_secret =
            std::ranges::any_of(split_words("token key sig signature secret password auth"),
                                [&name](std::string_view end) { return name.ends_with(end); });
        if (is_secret && equals != field.npos && !field.substr(equals + 1).starts_with("${")) {
            return std::string(field.substr(0, equals));
        }
    }
    return "";
}

} // namespace

void warn_of_secret_queries(const LockedTarget& target, std::string_view holder,
                            Reporter& reporter) {
    for (const LockedPackage& package : target.packages) {
        if (const std::string field = printable(secret_field_of(package.url)); !field.empty()) {
            reporter.warning(
                fmt::format("the address of `{}` has `{}=` in its query, so {} holds that value",
                            package.name, field, holder),
                fmt::format("if it is a secret, write `{}=${{NAME}}` in lockstep.toml and set that "
                            "variable on each machine",
                            field));
        }
    }
}

} // namespace lockstep
