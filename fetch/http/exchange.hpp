#pragma once

#include "fetch/http/curl_library.hpp"
#include "fetch/http/transport.hpp"

#include <condition_variable>
#include <mutex>

namespace lockstep::fetch {

/// What a Transfer's reader and the transport's thread share. Private to the transport.
struct Exchange {
    explicit Exchange(TransferRequest wanted) : request(std::move(wanted)) {}

    /// Makes `handle`. Returns false if libcurl cannot.
    bool prepare(const NetworkSettings& settings);
    /// What a failed `result` means.
    TransferFailure explain(CURLcode result) const;
    /// Whether an abandoned reply is too long to drain for the sake of its connection. Needs
    /// `mutex`.
    bool should_drop() const;

    const TransferRequest request;

    // Only for the transport's thread.
    std::unique_ptr<curl_slist, void (*)(curl_slist*)> header_list{nullptr, curl().slist_free_all};
    std::unique_ptr<CURL, void (*)(CURL*)> handle{nullptr, curl().easy_cleanup};
    char reason[CURL_ERROR_SIZE] = {};
    std::string proxy;
    bool has_news = false;

    std::mutex mutex; ///< guards all that follows
    std::condition_variable changed;
    ReplyHead head;
    std::string body;
    std::optional<TransferFailure> failure;
    bool has_head = false;
    bool finished = false;
    bool paused = false;
    bool abandoned = false;
};

} // namespace lockstep::fetch
