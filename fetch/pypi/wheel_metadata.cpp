#include "fetch/pypi/wheel_metadata.hpp"

#include "fetch/http/headers.hpp"
#include "fetch/pypi/wheel_reader.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace lockstep::fetch {
namespace {

/// Metadata that is learnt under a hash is true for good. Without one it is true only of the
/// present file at that URL, however long the server says that it may be cached.
std::optional<std::string> learn_metadata(Services& services, const std::optional<Sha256>& hash,
                                          const Request& request,
                                          const std::function<std::string(Response&)>& read) {
    if (!hash) {
        auto entry = services.replies.fetch(
            {ReplyKind::metadata, request.url.without_login().reveal()}, request, MaxAge::none,
            [&](Response& response, const auto&) { return read(response); });
        return entry.is_found() ? std::optional(std::move(entry.payload)) : std::nullopt;
    }
    std::optional<std::string> text;
    services.client.fetch(request, [&](Response& response) {
        if (response.head().status < 300) {
            services.replies.remember(metadata_key(*hash), text.emplace(read(response)));
        }
    });
    return text;
}

std::optional<std::string> published_metadata(Services& services, const pypi::IndexFile& wheel) {
    std::string url = wheel.url.reveal();
    const Request request{.url = Url(url.insert(std::min(url.find('?'), url.size()), ".metadata")),
                          .tolerated = {403, 404, 410},
                          .limit = limits::metadata,
                          .compressible = true};
    const auto read = [&](Response& response) {
        const auto text = read_all(response);
        if (const auto actual = Sha256::of(text);
            wheel.metadata_sha256 && *wheel.metadata_sha256 != actual) {
            throw hash_mismatch(request.url, *wheel.metadata_sha256, actual.hex(), "its index");
        }
        return metadata_headers(text);
    };
    return learn_metadata(services, wheel.metadata_sha256 ? wheel.metadata_sha256 : wheel.sha256,
                          request, read);
}

std::string metadata_from_tail(Services& services, const pypi::IndexFile& wheel, Response& tail) {
    const auto range = content_range(tail.head());
    if (tail.head().status != 206 || (range && range->first == 0 && range->end == range->total)) {
        const Sha256 sha256 = services.files.keep(wheel, tail).sha256;
        return read_wheel_metadata(services.settings.cache.kept_file(sha256), wheel.filename);
    }
    auto text = read_wheel_metadata(services.client, wheel.url, tail, wheel.filename);
    if (!text) {
        return learn_kept_metadata(services, wheel, services.files.keep(wheel).sha256);
    }
    services.files.remember_size(wheel, range.value_or(ContentRange{}).total);
    return std::move(*text);
}

std::optional<std::string> ranged_metadata(Services& services, const pypi::IndexFile& wheel,
                                           std::optional<std::uint64_t> size) {
    const Request request{
        .url = wheel.url,
        .range = size ? fmt::format("bytes={}-", *size - std::min(*size, wheel_tail_size))
                      : fmt::format("bytes=-{}", wheel_tail_size),
        .tolerated = range_refusals()};
    return learn_metadata(services, wheel.sha256, request, [&](Response& tail) {
        return metadata_from_tail(services, wheel, tail);
    });
}

} // namespace

std::string fetch_wheel_metadata(Services& services, const pypi::IndexFile& wheel) {
    for (const auto& hash : {wheel.metadata_sha256, wheel.sha256}) {
        if (auto known = hash ? services.replies.find(metadata_key(*hash)) : std::nullopt) {
            return std::move(known->payload);
        }
    }
    auto text = wheel.has_metadata ? published_metadata(services, wheel) : std::nullopt;
    if (!text && wheel.url.is_file()) {
        // A missing file is then reported as any other that cannot be fetched.
        services.client.fetch({.url = wheel.url, .head_only = true}, [](Response&) {});
        return read_wheel_metadata(wheel.url.file_path(), wheel.filename);
    }
    if (!text) {
        text = ranged_metadata(services, wheel, wheel.size);
    }
    if (!text && !wheel.size) {
        if (const auto size = services.files.ask_size(wheel.url)) {
            text = ranged_metadata(services, wheel, size);
        }
    }
    return text ? std::move(*text)
                : learn_kept_metadata(services, wheel, services.files.keep(wheel).sha256);
}

bool is_metadata_cached(const Services& services, const pypi::IndexFile& wheel) {
    const auto is_cached = [&](const std::optional<Sha256>& hash) {
        return hash && services.replies.age(metadata_key(*hash));
    };
    return is_cached(wheel.metadata_sha256) || is_cached(wheel.sha256);
}

std::string learn_kept_metadata(Services& services, const pypi::IndexFile& wheel,
                                const Sha256& sha256) {
    auto text = read_wheel_metadata(services.settings.cache.kept_file(sha256), wheel.filename);
    services.replies.remember(metadata_key(sha256), text);
    return text;
}

} // namespace lockstep::fetch
