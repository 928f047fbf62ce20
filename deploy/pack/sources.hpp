#pragma once

#include "deploy/pack/reader.hpp"
#include "deploy/pack/snapshots.hpp"
#include "fetch/fetcher.hpp"

namespace lockstep::deploy {

/// Passes every question on, for a class that answers only some of them differently.
class RelayedSources : public PackageSources {
public:
    explicit RelayedSources(PackageSources& inner) : inner_(inner) {}

    WheelIndex& index(const std::string& source) override { return inner_.index(source); }
    CondaChannel& channel(const std::string& source) override { return inner_.channel(source); }
    WheelIndex& direct(const std::string& url) override { return inner_.direct(url); }
    std::string source_of(const std::string& url) override { return inner_.source_of(url); }
    void download(const FileRequest& request, DownloadObserver& observer) override {
        inner_.download(request, observer);
    }
    bool is_local(const FileRequest& request) override { return inner_.is_local(request); }
    std::string public_url(const FileRequest& request) override {
        return inner_.public_url(request);
    }
    std::string locate(const std::string& url) override { return inner_.locate(url); }

private:
    PackageSources& inner_;
};

/// Takes every file from a pack. The addresses that records show still come from `usual`, which
/// works them out without asking anyone, so that the tree is that of an online install.
class PackSources final : public RelayedSources {
public:
    /// `lock` is the pack's. A local folder is unpacked when it is first located.
    PackSources(const Pack& pack, const Lock& lock, PackageSources& usual, Snapshots& snapshots)
        : RelayedSources(usual), pack_(pack), lock_(lock), snapshots_(snapshots) {}

    void download(const FileRequest& request, DownloadObserver& observer) override;
    bool is_local(const FileRequest& request) override;
    std::string locate(const std::string& url) override;

private:
    const Pack& pack_;
    const Lock& lock_;
    Snapshots& snapshots_;
};

} // namespace lockstep::deploy
