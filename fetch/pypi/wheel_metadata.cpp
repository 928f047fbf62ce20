#include "fetch/pypi/wheel_metadata.hpp"

#include "base/archive/zip.hpp"
#include "base/text.hpp"
#include "fetch/http/headers.hpp"
#include "fetch/pypi/sdist_metadata.hpp"
#include "packages/pypi/metadata.hpp"
#include "packages/pypi/name.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace lockstep::fetch {
namespace {

/// A zip file's end record and, for most wheels, its directory and METADATA lie in this much.
constexpr std::uint64_t wheel_tail_size = 128 << 10;

/// Holds the end of a remote file and the range that was read last.
class RemoteBytes final : public ByteSource {
public:
    RemoteBytes(Client& client, const Url& url, Response& tail, const ContentRange& range)
        : client_(client), url_(url), size_(range.total), tag_(tail.head().header("etag")),
          tail_{range.first, read_all(tail)} {}

    std::uint64_t size() const override { return size_; }

    void read_at(std::uint64_t offset, char* buffer, std::size_t count) const override {
        if (offset > size_ || count > size_ - offset) {
            throw Error(ErrorCode::invalid_source, "the archive ends too early");
        }
        while (count > 0) {
            if (!tail_.holds(offset) && !latest_.holds(offset)) {
                fetch(offset, std::min(offset + std::max<std::uint64_t>(count, wheel_tail_size),
                                       offset < tail_.offset ? tail_.offset : size_));
            }
            const Part& part = tail_.holds(offset) ? tail_ : latest_;
            const std::size_t copied = part.bytes.copy(buffer, count, offset - part.offset);
            buffer += copied;
            offset += copied;
            count -= copied;
        }
    }

private:
    struct Part {
        std::uint64_t offset = 0;
        std::string bytes;
        bool holds(std::uint64_t at) const { return at >= offset && at - offset < bytes.size(); }
    };

    void fetch(std::uint64_t first, std::uint64_t end) const {
        check_limit(fetched_ += end - first, limits::zip_directory, "the wheel's directory");
        const HttpRequest request{
            .url = url_, .range = fmt::format("bytes={}-{}", first, end - 1), .tolerated = {416}};
        client_.fetch(request, [&](Response& response) {
            const auto range = content_range(response.head());
            const bool fits = range && range->first == first && range->end <= end &&
                              range->total == size_ && response.head().header("etag") == tag_;
            latest_ = {first, fits ? read_all(response) : ""};
            if (!fits || latest_.bytes.size() != range->end - first) {
                throw Error(ErrorCode::invalid_source, "the server sent another range");
            }
        });
    }

    Client& client_;
    const Url& url_;
    std::uint64_t size_;
    std::string tag_;
    Part tail_;
    mutable Part latest_;
    mutable std::uint64_t fetched_ = 0;
};

const ZipEntry& metadata_entry(const std::vector<ZipEntry>& entries, const std::string& filename) {
    constexpr std::string_view ending = ".dist-info/METADATA";
    std::vector<const ZipEntry*> found;
    for (const ZipEntry& entry : entries) {
        if (entry.name.ends_with(ending) && std::ranges::count(entry.name, '/') == 1) {
            found.push_back(&entry);
        }
    }
    if (found.size() > 1) {
        const auto own = pypi::normalize_name(split(filename, '-').front());
        std::erase_if(found, [&](const ZipEntry* entry) {
            return pypi::normalize_name(split(entry->name, '-').front()) != own;
        });
    }
    if (found.size() != 1) {
        throw Error(ErrorCode::invalid_source, fmt::format("the wheel has {} `.dist-info/METADATA`",
                                                           found.empty() ? "no" : "more than one"));
    }
    return *found.front();
}

std::string metadata_in_zip(const ByteSource& wheel, const std::string& filename) {
    const auto entries = read_zip_directory(wheel);
    const ZipEntry& entry = metadata_entry(entries, filename);
    check_limit(entry.size, limits::metadata, "its METADATA");
    std::string text;
    read_zip_entry(wheel, entry, [&](std::string_view piece) { text += piece; });
    return text;
}

/// The headers of a METADATA file, without the description after them.
std::string metadata_headers(std::string_view text) {
    const auto end = std::min(text.find("\n\n"), text.find("\r\n\r\n"));
    return std::string(text.substr(0, end)) + '\n';
}

/// Metadata that is learnt under a hash is true for good. Without one it is true only of the
/// present file at that URL, however long the server says that it may be cached.
std::optional<std::string> learn_metadata(Services& services, const std::optional<Sha256>& hash,
                                          const HttpRequest& request,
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

/// Thrown for a `.metadata` file that cannot be relied on. Only `published_metadata` catches it.
struct UnsoundMetadata : std::exception {};

/// Without a hash, it must be metadata, and show that none of its headers was cut off.
bool is_sound_metadata(std::string_view text, const ReplyHead& head, const pypi::IndexFile& wheel) {
    if (wheel.metadata_sha256) {
        return *wheel.metadata_sha256 == Sha256::of(text);
    }
    try {
        pypi::Metadata::parse(metadata_headers(text));
    } catch (const Error&) {
        return false;
    }
    return has_sure_end(head) || contains_any(text, {"\n\n", "\r\n\r\n"});
}

/// Nothing if the file is missing or unsound: it is only a copy, and the wheel has the original.
std::optional<std::string> published_metadata(Services& services, const pypi::IndexFile& wheel) {
    const HttpRequest request{.url = wheel.url.with_suffix(".metadata"),
                              .tolerated = {403, 404, 410},
                              .limit = limits::metadata,
                              .compressible = true,
                              .may_be_html = true};
    const auto read = [&](Response& response) {
        const auto text = read_all(response);
        if (!is_sound_metadata(text, response.head(), wheel)) {
            throw UnsoundMetadata();
        }
        return metadata_headers(text);
    };
    try {
        return learn_metadata(
            services, wheel.metadata_sha256 ? wheel.metadata_sha256 : wheel.sha256, request, read);
    } catch (const UnsoundMetadata&) {
        services.reporter.detail(
            fmt::format("{} is not what its index promises; reading the wheel", request.url));
        return std::nullopt;
    }
}

std::string metadata_from_tail(Services& services, const pypi::IndexFile& wheel, Response& tail) {
    const auto range = content_range(tail.head());
    if (tail.head().status != 206 || (range && range->first == 0 && range->end == range->total)) {
        const Sha256 sha256 = services.files.keep(wheel, tail).sha256;
        return metadata_headers(
            read_wheel_metadata(services.settings.cache.kept_file(sha256), wheel.filename));
    }
    try {
        if (range && range->end - range->first <= wheel_tail_size) {
            const RemoteBytes bytes(services.client, wheel.url, tail, *range);
            const std::string text = metadata_in_zip(bytes, wheel.filename);
            services.files.remember_size(wheel, range->total);
            return metadata_headers(text);
        }
    } catch (const Error& error) {
        // The server's ranges may be at fault, so only the whole file can condemn the wheel.
        if (error.code() != ErrorCode::invalid_source) {
            throw;
        }
    }
    return learn_kept_metadata(services, wheel, services.files.keep(wheel).sha256);
}

std::optional<std::string> ranged_metadata(Services& services, const pypi::IndexFile& wheel,
                                           std::optional<std::uint64_t> size) {
    const HttpRequest request{
        .url = wheel.url,
        .range = size ? fmt::format("bytes={}-", *size - std::min(*size, wheel_tail_size))
                      : fmt::format("bytes=-{}", wheel_tail_size),
        .tolerated = range_refusals()};
    return learn_metadata(services, wheel.sha256, request, [&](Response& tail) {
        return metadata_from_tail(services, wheel, tail);
    });
}

} // namespace

std::string read_wheel_metadata(const fs::path& wheel, const std::string& filename) {
    const FileBytes bytes(wheel);
    return filename.ends_with(".whl") ? metadata_in_zip(bytes, filename)
                                      : read_sdist_metadata(bytes, filename);
}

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
        return metadata_headers(read_wheel_metadata(wheel.url.file_path(), wheel.filename));
    }
    const bool has_directory = wheel.filename.ends_with(".whl");
    if (!text && has_directory) {
        text = ranged_metadata(services, wheel, wheel.size);
    }
    if (!text && has_directory && !wheel.size) {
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
    auto text = metadata_headers(
        read_wheel_metadata(services.settings.cache.kept_file(sha256), wheel.filename));
    services.replies.remember(metadata_key(sha256), text);
    return text;
}

} // namespace lockstep::fetch
