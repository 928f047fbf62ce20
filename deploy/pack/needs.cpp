#include "deploy/pack/needs.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "install/store/supply.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <map>

namespace lockstep::deploy {
namespace {

template <typename Key>
std::vector<Need> needs_in_order(const std::map<Key, Need>& needs) {
    std::vector<Need> list;
    list.reserve(needs.size());
    for (const auto& [key, need] : needs) {
        list.push_back(need);
    }
    return list;
}

} // namespace

Needs needs_of(const std::vector<PackedTarget>& targets) {
    std::map<Sha256, Need> files;
    std::map<std::string, Need> folders;
    for (const PackedTarget& owner : targets) {
        for (const LockedPackage* package : with_build_packages(owner.target.packages)) {
            if (const LockedFile* file = package->file()) {
                files.try_emplace(file->hash(), Need{package, &owner});
            } else {
                folders.try_emplace(folder_key(*package), Need{package, &owner});
            }
        }
    }
    return {needs_in_order(files), needs_in_order(folders)};
}

std::string folder_key(const std::string& url) {
    return url.substr(0, url.find('#'));
}

std::string folder_key(const LockedPackage& folder) {
    return folder_key(folder.url.value_or(""));
}

void require_reachable(const std::vector<Need>& files, const std::string& hint) {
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
