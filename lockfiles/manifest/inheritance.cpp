#include "lockfiles/manifest/inheritance.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "lockfiles/manifest/request_names.hpp"
#include "lockfiles/spec/groups.hpp"

namespace lockstep {
namespace {

std::size_t drop_requests(Requests& requests, const std::function<bool(const RequestName&)>& drop) {
    return std::erase_if(requests.pypi, [&](auto& r) { return drop({Ecosystem::pypi, r.name}); }) +
           std::erase_if(requests.conda, [&](auto& r) { return drop({Ecosystem::conda, r.name}); });
}

void apply_without(TargetSpec& inherited, const TomlValue& without,
                   const conda::ProjectNames& names) {
    std::vector<RequestName> shared;
    for (const Requests* requests : request_tables(inherited)) {
        append_all(shared, request_names(*requests));
    }
    for (const TomlValue* item : without.as_list()) {
        const auto meant = [&](const RequestName& r) {
            return is_named(r, item->as_text(), names);
        };
        if (std::any_of(shared.begin(), shared.end(), meant)) {
            for (Requests* requests : request_tables(inherited)) {
                drop_requests(*requests, meant);
            }
            continue;
        }
        const auto close = nearest(item->as_text(), transformed(shared, &RequestName::name));
        throw item->error("`without` names `" + item->text + "`, which no shared request is for",
                          {},
                          close ? "did you mean `" + *close + "`?"
                                : "give the bare name of a package in a shared list of "
                                  "requests, or remove this entry");
    }
}

/// A metapackage such as `pytorch-cpu` only picks a build and leaves a shared pin standing, unless
/// it names a version of its own.
std::vector<RequestName> replacing_names(const Requests& requests) {
    std::vector<RequestName> names = request_names(requests);
    for (const conda::MatchSpec& request : requests.conda) {
        const std::string& name = request.name;
        if ((name.ends_with("-cpu") || name.ends_with("-gpu")) && !request.version.is_any()) {
            names.push_back({Ecosystem::conda, name.substr(0, name.rfind('-'))});
        }
    }
    return names;
}

void drop_replaced(Requests& inherited, const Requests& own, const conda::ProjectNames& names) {
    for (const RequestName& name : replacing_names(own)) {
        drop_requests(inherited,
                      [&](const auto& other) { return same_project(name, other, names); });
    }
}

void append_requests(Requests& own, const Requests& inherited) {
    append_all(own.pypi, inherited.pypi);
    append_all(own.conda, inherited.conda);
}

} // namespace

std::vector<Requests*> request_tables(TargetSpec& spec) {
    std::vector<Requests*> tables{&spec.requests};
    for (auto& [name, group] : spec.groups) {
        tables.push_back(&group);
    }
    return tables;
}

void inherit_requests(TargetSpec& spec, TargetSpec shared, const TomlValue& own) {
    const conda::ProjectNames names(spec.sources.conda_names);
    if (const TomlValue* without = own.find("without")) {
        apply_without(shared, *without, names);
    }
    for (const TomlValue& group : members_in(own.find("groups"))) {
        if (Requests* inherited = find_in(shared.groups, parse_group_name(group.key));
            inherited != nullptr && !group.is_table()) {
            *inherited = {}; // `false`
        }
    }
    // What a target asks for outside any group is always installed, so it serves the groups too.
    for (Requests* inherited : request_tables(shared)) {
        drop_replaced(*inherited, spec.requests, names);
    }
    append_requests(spec.requests, shared.requests);
    for (auto& [name, inherited] : shared.groups) {
        drop_replaced(inherited, spec.groups[name], names);
        append_requests(spec.groups[name], inherited);
    }
}

} // namespace lockstep
