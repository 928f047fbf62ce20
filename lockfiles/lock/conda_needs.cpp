#include "lockfiles/lock/conda_needs.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "lockfiles/spec/site.hpp"
#include "packages/conda/condition.hpp"

namespace lockstep {

conda::Record locked_record(const LockedPackage& package) {
    const LockedConda& build = std::get<LockedConda>(package.details);
    const conda::Version* version = package.version.conda();
    return {.name = package.name,
            .version = version != nullptr ? *version : conda::Version(),
            .build = build.build,
            .build_number = build.build_number,
            .subdir = build.subdir,
            .filename = build.file.name,
            .depends = texts_of(build.depends),
            .flags = build.flags,
            .sha256 = build.file.sha256};
}

bool condition_holds(const conda::MatchSpec& spec, const LockedTarget& target) {
    if (spec.when.empty()) {
        return true;
    }
    std::vector<conda::Record> installed = given_records(target.spec);
    for (const LockedPackage& package : target.packages) {
        if (package.is_conda()) {
            installed.push_back(locked_record(package));
        }
    }
    return conda::Condition::parse(spec.when).holds_among(installed);
}

std::vector<LockedMatchSpec> depends_in(const LockedTarget& target, const LockedConda& build) {
    std::vector<LockedMatchSpec> depends = build.depends;
    for (const std::string& extra : build.extras) {
        if (const auto* group = find_in(build.extra_depends, extra)) {
            append_all(depends, *group);
        }
    }
    std::erase_if(depends, [&](const LockedMatchSpec& spec) {
        try {
            return conda::may_be_conditional(spec.str()) && !condition_holds(spec.parse(), target);
        } catch (const Error&) {
            return true; // Only another tool's record can be unreadable, and it proves nothing.
        }
    });
    return depends;
}

void add_flags_and_extras(Json& record, const LockedConda& build) {
    if (!build.flags.empty()) {
        record.set("flags", build.flags);
    }
    Json groups;
    for (const auto& [extra, specs] : build.extra_depends) {
        groups.set(extra, texts_of(specs));
    }
    if (!groups.is_null()) {
        record.set("extra_depends", std::move(groups));
    }
}

} // namespace lockstep
