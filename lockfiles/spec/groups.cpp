#include "lockfiles/spec/groups.hpp"

#include "lockfiles/spec/setting_values.hpp"
#include "packages/pypi/name.hpp"

#include <fmt/format.h>

namespace lockstep {
namespace {

template <typename Request>
void sort_by_text(std::vector<Request>& list) {
    std::map<std::string, Request> sorted;
    for (Request& request : list) {
        std::string text = request.str();
        sorted.emplace(std::move(text), std::move(request));
    }
    list.clear();
    for (auto& entry : sorted) {
        list.push_back(std::move(entry.second));
    }
}

void subtract_requests(Requests& from, const Requests& these) {
    const auto subtract = [](auto& list, const auto& others) {
        const auto texts = transformed(others, [](const auto& other) { return other.str(); });
        std::erase_if(list, [&](const auto& request) { return contains(texts, request.str()); });
    };
    subtract(from.pypi, these.pypi);
    subtract(from.conda, these.conda);
}

Requests read_group(const TomlValue& table) {
    if (!table.is_table()) {
        throw table.error("the group `" + table.key + "` must be a table", {},
                          fmt::format(R"(write `{} = {{ pypi = ["pytest"] }}`, with `conda` for )"
                                      "conda packages",
                                      table.key));
    }
    Requests group;
    request_lists().read(group, table);
    return group;
}

} // namespace

std::string parse_group_name(const std::string& text) {
    const std::string_view name = trim(text);
    if (!is_word(name, "-_.") || name.size() > 64 || !is_alphanumeric(name.front()) ||
        !is_alphanumeric(name.back())) {
        throw Error(ErrorCode::invalid_input, "`" + text + "` cannot be the name of a group", {},
                    "use up to 64 letters, digits, `-`, `_` and `.`, with a letter or digit at "
                    "each end");
    }
    return pypi::normalize_name(name);
}

const Fields<Requests>& request_lists() {
    static const Fields<Requests> lists{requests("pypi", &Requests::pypi),
                                        requests("conda", &Requests::conda)};
    return lists;
}

Field<TargetSpec> groups_field() {
    return overlay("groups", &TargetSpec::groups, parse_group_name, read_group,
                   [](const Requests& group) { return request_lists().write(group); });
}

void sort_requests(std::vector<pypi::Requirement>& requests) {
    sort_by_text(requests);
}

void sort_requests(std::vector<conda::MatchSpec>& requests) {
    sort_by_text(requests);
}

void sort_requests(Requests& requests) {
    sort_by_text(requests.pypi);
    sort_by_text(requests.conda);
}

void fold_groups(TargetSpec& spec) {
    if (spec.groups.empty()) {
        return;
    }
    const Requests ungrouped = spec.requests;
    for (auto& [name, group] : spec.groups) {
        subtract_requests(group, ungrouped);
        sort_requests(group);
        append_all(spec.requests.pypi, group.pypi);
        append_all(spec.requests.conda, group.conda);
    }
    sort_requests(spec.requests);
}

Requests ungrouped_requests(const TargetSpec& spec) {
    Requests rest = spec.requests;
    for (const auto& [name, group] : spec.groups) {
        subtract_requests(rest, group);
    }
    return rest;
}

Error unknown_group(const TargetSpec& spec, const std::string& name) {
    const auto known = transformed(spec.groups, [](const auto& entry) { return entry.first; });
    const auto close = nearest(name, known);
    return {ErrorCode::usage,
            fmt::format("there is no group `{}`", name),
            {known.empty()       ? "the project has no groups"
             : known.size() == 1 ? "the only group is `" + known[0] + "`"
                                 : "the groups are " + list_in_words(each_in_backticks(known))},
            close ? "did you mean `" + *close + "`?"
                  : fmt::format("`lockstep add --group {} PKG` makes it", name)};
}

} // namespace lockstep
