#include "deploy/supply/needed.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/url.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <map>
#include <ranges>

namespace lockstep::deploy {

NeededPackages needed_packages(const std::vector<SuppliedTarget>& targets) {
    std::map<Sha256, NeededPackage> files;
    std::map<std::string, NeededPackage> folders;
    for (const SuppliedTarget& owner : targets) {
        for (const LockedPackage* package : all_locked(owner.target)) {
            if (const LockedFile* file = package->file()) {
                files.try_emplace(file->hash(), NeededPackage{package, &owner});
            } else {
                folders.try_emplace(folder_key(*package), NeededPackage{package, &owner});
            }
        }
    }
    NeededPackages needed;
    std::ranges::copy(std::views::values(files), std::back_inserter(needed.files));
    std::ranges::copy(std::views::values(folders), std::back_inserter(needed.folders));
    return needed;
}

std::vector<NeededPackage> sorted_by_name(std::vector<NeededPackage> files) {
    std::ranges::stable_sort(files, {}, [](const NeededPackage& need) { return need.file().name; });
    return files;
}

std::string folder_key(const LockedPackage& folder) {
    return std::string(without_fragment(folder.url.value_or("")));
}

void require_reachable(const std::vector<NeededPackage>& files, std::string_view lacking,
                       const std::string& hint) {
    std::vector<std::string> causes;
    for (const auto& [package, owner] : files) {
        if (owner->supply.offline && !owner->supply.sources.is_local(file_request(*package))) {
            causes.push_back(fmt::format("`{}` ({}) from `{}`", package->file()->name,
                                         format_size(package->file()->size), package->source));
        }
    }
    if (!causes.empty()) {
        throw Error(ErrorCode::offline,
                    fmt::format("lockstep is offline, and {} lacks {}", lacking,
                                count_of(causes.size(), "file")),
                    causes, hint);
    }
}

} // namespace lockstep::deploy
