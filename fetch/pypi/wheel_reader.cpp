#include "fetch/pypi/wheel_reader.hpp"

#include "base/archive/zip.hpp"
#include "base/text.hpp"
#include "fetch/http/headers.hpp"
#include "packages/pypi/name.hpp"

#include <algorithm>
#include <cstring>

#include <fmt/format.h>

namespace lockstep::fetch {

namespace {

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
        const Request request{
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

std::string read_metadata(const ByteSource& wheel, const std::string& filename) {
    const auto entries = read_zip_directory(wheel);
    const ZipEntry& entry = metadata_entry(entries, filename);
    check_limit(entry.size, limits::metadata, "its METADATA");
    std::string text;
    read_zip_entry(wheel, entry, [&](std::string_view piece) { text += piece; });
    return text;
}

} // namespace

std::string metadata_headers(std::string_view text) {
    const auto end = std::min(text.find("\n\n"), text.find("\r\n\r\n"));
    return std::string(text.substr(0, end)) + '\n';
}

std::string read_wheel_metadata(const fs::path& wheel, const std::string& filename) {
    return metadata_headers(read_whole_wheel_metadata(wheel, filename));
}

std::string read_whole_wheel_metadata(const fs::path& wheel, const std::string& filename) {
    return read_metadata(FileBytes(wheel), filename);
}

std::optional<std::string> read_wheel_metadata(Client& client, const Url& url, Response& tail,
                                               const std::string& filename) try {
    const auto range = content_range(tail.head());
    if (!range || range->end - range->first > wheel_tail_size) {
        return std::nullopt;
    }
    return metadata_headers(read_metadata(RemoteBytes(client, url, tail, *range), filename));
} catch (const Error& error) {
    if (error.code() != ErrorCode::invalid_source) {
        throw;
    }
    return std::nullopt;
}

} // namespace lockstep::fetch
