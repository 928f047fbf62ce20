#pragma once

#include "deploy/pack/reader.hpp"
#include "deploy/pack/unpacked_folders.hpp"
#include "deploy/supply/relays.hpp"

namespace lockstep::deploy {

/// Takes the files that a pack has from there, and the others from `usual`.
class ArchivesOfPack final : public RelayedSources {
public:
    ArchivesOfPack(const fs::path& pack, PackageSources& usual)
        : RelayedSources(usual), pack_(pack) {}

    void download(const FileRequest& request, DownloadObserver& observer) override;
    bool is_local(const FileRequest& request) override;

private:
    Pack pack_;
};

/// Takes every file from a pack. The addresses that records show still come from `usual`, which
/// works them out without asking anyone, so that the tree is that of an online install.
class PackSources final : public RelayedSources {
public:
    /// `lock` is the pack's. A local folder is unpacked when it is first located.
    PackSources(const Pack& pack, const Lock& lock, PackageSources& usual, UnpackedFolders& folders)
        : RelayedSources(usual), pack_(pack), lock_(lock), folders_(folders) {}

    void download(const FileRequest& request, DownloadObserver& observer) override;
    bool is_local(const FileRequest& request) override;
    Url locate(const std::string& url) override;

private:
    const Pack& pack_;
    const Lock& lock_;
    UnpackedFolders& folders_;
};

} // namespace lockstep::deploy
