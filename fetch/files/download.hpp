#pragma once

#include "fetch/files/request.hpp"
#include "fetch/files/services.hpp"

namespace lockstep::fetch {

/// Gets one locked file to its observer, from one place after another if need be.
class Download {
public:
    Download(Services& services, const FileRequest& request, DownloadObserver& observer)
        : services_(services), request_(request), observer_(observer) {}

    const FileRequest& request() const { return request_; }
    /// From now on, requests go through this client.
    void use(Client& client) { client_ = &client; }
    /// Throws Error unless the bytes at `url` are the locked ones.
    void from(const Url& url);
    /// Likewise for the bytes that `produce` makes of what is at `url`.
    void from(const Url& url, const ByteProducer& produce);
    /// Whether the cache had kept the file. A damaged copy is removed.
    bool from_kept_file();
    /// Throws what the observer threw. That waits until the bytes are known to be the right ones,
    /// since wrong bytes would be the better explanation.
    void finish() const;

private:
    std::uint64_t expected_size() const {
        return request_.size == 0 ? limits::file : request_.size;
    }
    /// Starts the observer afresh, and shows it no more than the locked size.
    FileIdentity relay(const ByteProducer& produce);
    void show(std::string_view bytes);
    Error mismatch(const Url& url, const std::optional<FileIdentity>& actual) const;

    Services& services_;
    Client* client_ = &services_.client;
    const FileRequest& request_;
    DownloadObserver& observer_;
    bool has_shown_bytes_ = false;
    std::exception_ptr observer_failure_;
};

/// Whether a file that failed like this at one address is worth looking for at another.
bool may_be_elsewhere(const Error& error);

} // namespace lockstep::fetch
