#pragma once

// What stands between a source of packages and whoever takes their files.

#include "base/io/atomic.hpp"
#include "base/reporter.hpp"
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
    Url locate(const std::string& url) override { return inner_.locate(url); }

protected:
    PackageSources& inner() const { return inner_; }

private:
    PackageSources& inner_;
};

/// Wants nothing of a download but its progress.
class ProgressObserver final : public DownloadObserver {
public:
    explicit ProgressObserver(Reporter& reporter) : progress_(reporter) {}
    void received(std::string_view bytes) override { progress_.add(bytes.size()); }
    void restarted() override { progress_.restart(); }

private:
    TransferProgress progress_;
};

/// Copies a download into a file on its way to `next`.
class CopyingObserver final : public DownloadObserver {
public:
    CopyingObserver(const AtomicFile& copy, DownloadObserver& next) : copy_(copy), next_(next) {}

    void received(std::string_view bytes) override {
        copy_.write(bytes);
        next_.received(bytes);
    }
    void restarted() override {
        copy_.restart();
        next_.restarted();
    }

private:
    const AtomicFile& copy_;
    DownloadObserver& next_;
};

} // namespace lockstep::deploy
