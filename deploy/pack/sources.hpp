#pragma once

#include "deploy/pack/reader.hpp"
#include "fetch/fetcher.hpp"

#include <mutex>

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
    /// A local folder's snapshot is unpacked below `snapshots` when it is first located, or, if
    /// that is not to be written, into a folder that goes with this object.
    PackSources(const Pack& pack, PackageSources& usual, fs::path snapshots, bool may_write)
        : RelayedSources(usual), pack_(pack), snapshots_(std::move(snapshots)),
          may_write_(may_write) {}

    void download(const FileRequest& request, DownloadObserver& observer) override;
    bool is_local(const FileRequest& request) override;
    std::string locate(const std::string& url) override;

private:
    const Pack& pack_;
    fs::path snapshots_;
    bool may_write_;
    std::mutex mutex_;
    std::optional<TemporaryDirectory> scratch_;
};

} // namespace lockstep::deploy
