#include "project/environment/installed.hpp"

#include "base/os/process.hpp"
#include "compare/diff/snapshot.hpp"
#include "install/tree/system_python.hpp"

#include <map>
#include <utility>

namespace lockstep {

std::optional<Installed> find_installed(const Prefix& prefix) {
    const auto generation = prefix.current();
    if (!generation && (prefix.aside_options() || prefix.leads_to())) {
        return std::nullopt;
    }
    const fs::path tree = generation ? prefix.folder(*generation) : prefix.path();
    auto record = read_generation_record(tree);
    if (!record) {
        return std::nullopt;
    }
    return Installed{generation.value_or(Prefix::generation_name(record->digest)),
                     std::move(*record), tree};
}

bool keeps_python(const GenerationRecord& record, const std::string& asked,
                  const Variables& variables) {
    const auto& python = record.options.system_python;
    if (!python) {
        return asked.empty();
    }
    std::error_code absent;
    return interpreter_stamp(python->executable) == record.python_stamp &&
           (asked.empty() || fs::equivalent(find_program(asked, variables).value_or(""),
                                            python->executable, absent));
}

std::vector<InstalledChange> installed_changes(const std::optional<LockedTarget>& before,
                                               const LockedTarget& after) {
    // A conda package and a wheel may share a name without being the same thing.
    std::map<std::pair<std::string, PackageKind>, InstalledChange> pairs;
    if (before) {
        for (const LockedPackage& package : before->packages) {
            pairs[{package.name, package.kind()}].before = &package;
        }
    }
    for (const LockedPackage& package : after.packages) {
        pairs[{package.name, package.kind()}].after = &package;
    }
    std::vector<InstalledChange> changes;
    for (const auto& [key, pair] : pairs) {
        if (pair.before == nullptr || pair.after == nullptr ||
            diff::file_of(*pair.before).sha256 != diff::file_of(*pair.after).sha256) {
            changes.push_back(pair);
        }
    }
    return changes;
}

} // namespace lockstep
