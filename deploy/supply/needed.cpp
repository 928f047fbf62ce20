#include "deploy/supply/needed.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <map>
#include <ranges>

namespace lockstep::deploy {

NeededPackages needed_packages(const std::vector<PackedTarget>& targets) {
    std::map<Sha256, NeededPackage> files;
    std::map<std::string, NeededPackage> folders;
    for (const PackedTarget& owner : targets) {
        for (const LockedPackage* package : with_build_packages(owner.target.packages)) {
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

std::uint64_t total_size(const std::vector<NeededPackage>& files) {
    std::uint64_t bytes = 0;
    for (const NeededPackage& need : files) {
        bytes += need.file().size;
    }
    return bytes;
}

std::string folder_key(const std::string& url) {
    return url.substr(0, url.find('#'));
}

std::string folder_key(const LockedPackage& folder) {
    return folder_key(folder.url.value_or(""));
}

void require_reachable(const std::vector<NeededPackage>& files, const std::string& hint) {
    std::vector<std::string> causes;
    for (const auto& [package, owner] : files) {
        if (owner->supply.offline && !owner->supply.sources.is_local(file_request(*package))) {
            causes.push_back(fmt::format("`{}` ({}) from `{}`", package->file()->name,
                                         format_size(package->file()->size), package->source));
        }
    }
    if (!causes.empty()) {
        std::ranges::sort(causes);
        throw Error(ErrorCode::offline,
                    fmt::format("lockstep is offline, and the cache lacks {}",
                                count_of(causes.size(), "file")),
                    causes, hint);
    }
}

} // namespace lockstep::deploy
