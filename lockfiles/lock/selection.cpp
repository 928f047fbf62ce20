#include "lockfiles/lock/selection.hpp"

#include "base/text.hpp"
#include "lockfiles/lock/graph.hpp"
#include "lockfiles/spec/groups.hpp"

namespace lockstep {

std::vector<std::string> chosen_groups(const TargetSpec& spec, const GroupChoice& choice) {
    std::vector<std::string> names;
    for (const std::string& typed : choice.named) {
        for (const std::string_view name : split(typed, ',')) {
            names.push_back(parse_group_name(std::string(name)));
        }
    }
    if (choice.dev) {
        names.emplace_back(dev_group);
    }
    for (const std::string& name : names) {
        if (!spec.groups.contains(name)) {
            throw unknown_group(spec, name);
        }
    }
    if (choice.no_dev && contains(names, dev_group)) {
        throw Error(ErrorCode::usage, "the group `dev` cannot be both taken and left out", {},
                    "drop one of the two options");
    }
    for (const auto& [name, group] : spec.groups) {
        if (choice.all || (choice.with_defaults && contains(spec.default_groups, name))) {
            names.push_back(name);
        }
    }
    std::erase(names, choice.no_dev ? dev_group : "");
    return sort_unique(std::move(names));
}

LockedTarget with_groups(LockedTarget section, const GroupChoice& choice) {
    section.spec.default_groups = chosen_groups(section.spec, choice);
    return section;
}

} // namespace lockstep
