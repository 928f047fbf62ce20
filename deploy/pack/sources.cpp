#include "deploy/pack/sources.hpp"

#include "base/error.hpp"
#include "base/url.hpp"
#include "deploy/supply/needed.hpp"
#include "install/build/source_tree.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::deploy {
namespace {

bool is_edited_in_place(const Lock& lock, const std::string& folder) {
    return std::ranges::any_of(lock.targets, [&folder](const LockedTarget& target) {
        return std::ranges::any_of(target.packages, [&](const LockedPackage& package) {
            return is_editable(target, package) && folder_key(package) == folder;
        });
    });
}

} // namespace

void ArchivesOfPack::download(const FileRequest& request, DownloadObserver& observer) {
    if (const PackMember* member = pack_.find_file(request.sha256)) {
        // A file system reads ahead for each open file, so threads must not share one.
        Pack(pack_.path()).read(*member, [&observer](std::string_view piece) {
            observer.received(piece);
        });
    } else {
        RelayedSources::download(request, observer);
    }
}

bool ArchivesOfPack::is_local(const FileRequest& request) {
    return pack_.find_file(request.sha256) != nullptr || RelayedSources::is_local(request);
}

void PackSources::download(const FileRequest& request, DownloadObserver& observer) {
    const PackMember* member = pack_.find_file(request.sha256);
    if (member == nullptr) {
        throw Error(ErrorCode::not_found,
                    fmt::format("the pack `{}` lacks `{}`", pack_.path().string(), request.file),
                    {}, "use the pack that this environment was installed from");
    }
    pack_.read(*member, [&observer](std::string_view piece) { observer.received(piece); });
}

bool PackSources::is_local(const FileRequest& /*request*/) {
    return true;
}

Url PackSources::locate(const std::string& url) {
    const auto member =
        std::ranges::find(pack_.members(), without_fragment(url), &PackMember::folder);
    if (url.empty() || member == pack_.members().end()) {
        // A queued job must not run what the project's own checkout has become since.
        return url.starts_with(fmt::format("./{}/", checkouts_folder_name))
                   ? Url(file_url((folders_.home() / url).lexically_normal()))
                   : RelayedSources::locate(url);
    }
    return Url(
        file_url(folders_.provide(pack_, *member, is_edited_in_place(lock_, member->folder))));
}

} // namespace lockstep::deploy
