#include "deploy/pack/sources.hpp"

#include "base/error.hpp"
#include "base/tar.hpp"
#include "base/url.hpp"
#include "deploy/pack/needs.hpp"
#include "install/store/member_path.hpp"

#include <algorithm>
#include <cerrno>
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

namespace lockstep::deploy {
namespace {

/// Symlinks are made last, in folders that exist by then, so that no write passes through one.
void unpack_snapshot(TarReader& archive, const fs::path& root) {
    std::vector<std::pair<fs::path, std::string>> links;
    make_directories(root);
    while (const auto entry = archive.next()) {
        const fs::path path = root / member_path(entry->name);
        make_directories(entry->kind == TarEntry::Kind::folder ? path : path.parent_path());
        if (entry->kind == TarEntry::Kind::symlink) {
            links.emplace_back(path, entry->link_target);
        } else if (entry->kind == TarEntry::Kind::file) {
            File file(path, O_WRONLY | O_CREAT | O_EXCL, (entry->mode & 0100U) != 0 ? 0777 : 0666);
            for (auto piece = archive.read(); !piece.empty(); piece = archive.read()) {
                file.write(piece);
            }
            file.close();
        }
    }
    for (const auto& [path, target] : links) {
        if (::symlink(target.c_str(), path.c_str()) != 0) {
            const int number = errno;
            throw system_failure(fmt::format("cannot make the link `{}`", path.string()), number);
        }
    }
}

} // namespace

void PackSources::download(const FileRequest& request, DownloadObserver& observer) {
    const PackMember* member = pack_.find(pack_file_name(request.sha256));
    if (member == nullptr || member->sha256 != request.sha256) {
        throw Error(ErrorCode::not_found,
                    fmt::format("the pack `{}` lacks `{}`", pack_.path().string(), request.file),
                    {}, "use the pack that this environment was installed from");
    }
    pack_.read(*member, [&observer](std::string_view piece) { observer.received(piece); });
}

bool PackSources::is_local(const FileRequest& /*request*/) {
    return true;
}

std::string PackSources::locate(const std::string& url) {
    const auto member = std::ranges::find(pack_.members(), folder_key(url), &PackMember::folder);
    if (url.empty() || member == pack_.members().end()) {
        return RelayedSources::locate(url);
    }
    const std::lock_guard lock(mutex_);
    fs::path folder = snapshots_ / member->sha256.hex().substr(0, 16);
    std::error_code failure;
    if (!may_write_ && !fs::exists(folder, failure)) {
        folder = (scratch_ ? *scratch_ : scratch_.emplace()).path() / folder.filename();
    }
    if (!fs::exists(folder, failure)) {
        make_directories(folder.parent_path());
        const TemporaryDirectory draft(folder.parent_path());
        TarReader archive(pack_, member->offset, member->size);
        unpack_snapshot(archive, draft.path() / "files");
        // Another run may have been quicker.
        fs::rename(draft.path() / "files", folder, failure);
        if (failure && !fs::exists(folder)) {
            throw system_failure(fmt::format("cannot make `{}`", folder.string()), failure.value());
        }
    }
    return file_url(folder);
}

} // namespace lockstep::deploy
