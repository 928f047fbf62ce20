#include "fetch/files/download.hpp"

#include "base/text.hpp"

#include <utility>

#include <fmt/format.h>

namespace lockstep::fetch {

namespace {

/// How far beyond twice its locked size a file is read, only to report its hash.
constexpr std::uint64_t excess_worth_hashing = 16'000'000;

} // namespace

void Download::from(const Url& url) {
    const HttpRequest request{.url = url,
                              .bulk = request_.size == 0 || request_.size > small_reply_size,
                              .is_checked = true};
    std::optional<FileIdentity> actual;
    bool was_resumed = false;
    const auto is_right = [&] {
        client_->fetch(request, [&](Response& response) {
            // A reply that goes on far beyond the locked size is abandoned, and has no identity.
            const std::uint64_t most = 2 * expected_size() + excess_worth_hashing;
            std::uint64_t size = 0;
            const FileIdentity read = relay([&](const ByteSink& sink) {
                for (auto piece = response.read(); !piece.empty(); piece = response.read()) {
                    sink(piece);
                    size += piece.size();
                    if (size > most) {
                        return;
                    }
                }
            });
            actual = size <= most ? std::optional(read) : std::nullopt;
            was_resumed = response.was_resumed();
        });
        return actual && actual->sha256 == request_.sha256 &&
               (request_.size == 0 || actual->size == request_.size);
    };
    // The parts of a resumed download may be of different files.
    if (!is_right() && !(was_resumed && is_right())) {
        services_.files.distrust(request_.sha256);
        throw mismatch(url, actual);
    }
}

void Download::from(const Url& url, const ByteProducer& produce) {
    const FileIdentity actual = relay(produce);
    if (actual.sha256 != request_.sha256 || actual.size != request_.size) {
        throw mismatch(url, actual);
    }
}

bool Download::from_kept_file() {
    if (!services_.files.is_kept(request_.sha256)) {
        return false;
    }
    try {
        from(services_.files.kept_url(request_.sha256));
        return true;
    } catch (const Error& error) {
        if (error.code() == ErrorCode::no_space) {
            throw;
        }
        if (error.code() == ErrorCode::hash_mismatch) {
            services_.files.remove_kept(request_.sha256);
        }
        return false;
    }
}

void Download::finish() const {
    if (observer_failure_) {
        std::rethrow_exception(observer_failure_);
    }
}

FileIdentity Download::relay(const ByteProducer& produce) {
    if (std::exchange(has_shown_bytes_, false)) {
        observer_failure_ = nullptr;
        observer_.restarted();
    }
    std::uint64_t size = 0;
    return identify(produce, [&](std::string_view piece) {
        size += piece.size();
        if (size <= expected_size() && !observer_failure_) {
            show(piece);
        }
    });
}

void Download::show(std::string_view bytes) {
    has_shown_bytes_ = true;
    try {
        observer_.received(bytes);
    } catch (const Error& error) {
        if (error.code() != ErrorCode::invalid_source &&
            error.code() != ErrorCode::limit_exceeded) {
            throw;
        }
        observer_failure_ = std::current_exception();
    }
}

Error Download::mismatch(const Url& url, const std::optional<FileIdentity>& actual) const {
    const auto relock =
        fmt::format("`lockstep lock --upgrade-package {}`", printable(request_.package));
    if (actual && actual->sha256 == request_.sha256) {
        return {ErrorCode::hash_mismatch,
                fmt::format("`{}` has {} bytes, but the lock gives {}", url, actual->size,
                            request_.size),
                {},
                fmt::format("its hash is right, so the source misstated its size; run {}", relock)};
    }
    const auto received =
        actual ? actual->sha256.hex()
               : fmt::format("a file far larger than the locked {}", format_size(request_.size));
    return hash_mismatch(url, request_.sha256, received, "the lock")
        .with_hint(fmt::format("the file was replaced or damaged at its source; try another "
                               "mirror or, if you trust the new file, run {}",
                               relock));
}

bool may_be_elsewhere(const Error& error) {
    using enum ErrorCode;
    const ErrorCode code = error.code();
    return code == not_found || code == unauthorized || code == network || code == offline ||
           code == hash_mismatch;
}

} // namespace lockstep::fetch
