#include "fetch/reply_cache.hpp"

#include "base/io/sha256.hpp"
#include "base/program.hpp"
#include "fetch/http/headers.hpp"
#include "fetch/http/urls.hpp"
#include "fetch/packing.hpp"

#include <array>
#include <cerrno>
#include <ctime>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fmt/format.h>
#include <libdeflate.h>

namespace lockstep::fetch {

namespace {

// An entry's file is its bulk, its payload, its description and a Footer. Its modification time
// is the moment at which it expires, so that revalidating it rewrites nothing.

/// Changes whenever the form of any payload does.
constexpr std::uint32_t format_mark = 0x4C53'0003;

struct Footer {
    std::uint64_t payload_size;
    std::uint64_t description_size;
    std::uint32_t checksum; ///< of the payload and the description
    std::uint32_t mark;
};

void set_expiry(const fs::path& path, std::int64_t seconds_left) {
    const std::array<timespec, 2> times{{{0, UTIME_OMIT}, {std::time(nullptr) + seconds_left, 0}}};
    // If this fails, the entry is merely revalidated sooner.
    ::utimensat(AT_FDCWD, path.c_str(), times.data(), 0);
}

void remove_old_drafts(const fs::path& folder) {
    const auto cutoff = fs::file_time_type::clock::now() - std::chrono::hours(24);
    std::error_code failed;
    for (fs::directory_iterator place(folder, failed), end; !failed && place != end;
         place.increment(failed)) {
        std::error_code gone;
        if (place->last_write_time(gone) < cutoff && !gone) {
            fs::remove(place->path(), gone);
        }
    }
}

} // namespace

DraftFile::DraftFile(const fs::path& folder)
    : file_(folder / unique_suffix(), O_WRONLY | O_CREAT | O_EXCL) {}

DraftFile::~DraftFile() {
    ::unlink(file_.path().c_str());
}

void DraftFile::write(std::string_view bytes) {
    file_.write(bytes);
    size_ += bytes.size();
}

File DraftFile::publish(const fs::path& path) {
    file_.close();
    auto reader = File::open_to_read(file_.path());
    if (::rename(file_.path().c_str(), path.c_str()) != 0) {
        make_directories(path.parent_path());
        if (::rename(file_.path().c_str(), path.c_str()) != 0) {
            const int reason = errno;
            throw system_failure(fmt::format("cannot write `{}`", path.string()), reason);
        }
    }
    return reader;
}

struct ReplyCache::Stored {
    CacheEntry entry;
    std::string revalidation; ///< a request header, or ""
    bool may_be_fresh = false;
    std::int64_t seconds_left = 0;
};

ReplyCache::ReplyCache(fs::path folder, Client& client, bool refresh, Reporter& reporter)
    : folder_(std::move(folder)), drafts_(folder_ / "drafts"), client_(client), refresh_(refresh),
      reporter_(reporter) {}

fs::path ReplyCache::path_of(const CacheKey& key) const {
    // Another version may parse the same reply differently.
    const auto digest = Sha256::of(fmt::format("{} {}", program_version(), key.name));
    return folder_ / key.kind / digest.hex().substr(0, 40);
}

std::optional<ReplyCache::Stored> ReplyCache::load(const fs::path& path) const try {
    struct stat status{};
    if (::stat(path.c_str(), &status) != 0) {
        return std::nullopt;
    }
    auto file = File::open_to_read(path);
    const std::uint64_t size = file.size();
    const std::uint64_t end = size - sizeof(Footer);
    Footer footer{};
    if (size < sizeof footer ||
        file.read_at(end, reinterpret_cast<char*>(&footer), sizeof footer) != sizeof footer ||
        footer.mark != format_mark || footer.payload_size > end ||
        footer.description_size > end - footer.payload_size) {
        return std::nullopt;
    }
    std::string bytes(footer.payload_size + footer.description_size, '\0');
    file.read_at(end - bytes.size(), bytes.data(), bytes.size());
    if (libdeflate_crc32(0, bytes.data(), bytes.size()) != footer.checksum) {
        return std::nullopt;
    }
    Unpacker description(std::string_view(bytes).substr(footer.payload_size));
    Stored stored{.entry = CacheEntry{.status = description.value<std::int32_t>()},
                  .revalidation = std::string(description.text()),
                  .may_be_fresh = description.value<std::uint8_t>() != 0,
                  .seconds_left = status.st_mtim.tv_sec - std::time(nullptr)};
    bytes.resize(footer.payload_size);
    stored.entry.payload = std::move(bytes);
    stored.entry.file = std::move(file);
    return stored;
} catch (const Error&) {
    return std::nullopt;
}

void ReplyCache::store(const fs::path& path, Stored& stored, std::optional<DraftFile>& bulk) {
    const std::string& payload = stored.entry.payload;
    std::string ending;
    pack_value<std::int32_t>(ending, stored.entry.status);
    pack_text(ending, stored.revalidation);
    pack_value<std::uint8_t>(ending, stored.may_be_fresh ? 1 : 0);
    const auto checksum = libdeflate_crc32(libdeflate_crc32(0, payload.data(), payload.size()),
                                           ending.data(), ending.size());
    pack_value(ending, Footer{payload.size(), ending.size(), checksum, format_mark});
    const bool is_needed = bulk.has_value();
    try {
        DraftFile& draft = bulk ? *bulk : bulk.emplace(drafts_folder());
        draft.write(payload);
        draft.write(ending);
        stored.entry.file = draft.publish(path);
    } catch (const Error& error) {
        if (is_needed) {
            throw;
        }
        reporter_.detail(fmt::format("a reply was not cached: {}", error.what()));
        return;
    }
    if (stored.may_be_fresh) {
        set_expiry(path, stored.seconds_left);
    }
}

bool ReplyCache::is_usable(const Stored& stored, MaxAge max_age) const {
    return max_age == MaxAge::any || (max_age == MaxAge::declared && !refresh_ &&
                                      stored.may_be_fresh && stored.seconds_left > 0);
}

std::optional<CacheEntry> ReplyCache::find(const CacheKey& key, MaxAge max_age) const {
    auto stored = load(path_of(key));
    if (stored && is_usable(*stored, max_age)) {
        return std::move(stored->entry);
    }
    return std::nullopt;
}

std::optional<std::int64_t> ReplyCache::age(const CacheKey& key) const {
    struct stat status{};
    if (::stat(path_of(key).c_str(), &status) != 0) {
        return std::nullopt;
    }
    return std::time(nullptr) - status.st_mtim.tv_sec;
}

CacheEntry ReplyCache::fetch(const CacheKey& key, Request request, MaxAge max_age,
                             const Digest& digest) {
    const auto path = path_of(key);
    const bool is_local = is_file_url(request.url);
    auto old = max_age == MaxAge::damaged ? std::nullopt : load(path);
    if (old && !is_local && (is_usable(*old, max_age) || client_.is_out_of_reach(request.url))) {
        return std::move(old->entry);
    }
    const bool revalidates = old && !old->revalidation.empty();
    if (revalidates) {
        request.headers.push_back(old->revalidation);
    }
    Stored now;
    client_.fetch(request, [&](Response& response) {
        const ReplyHead& head = response.head();
        const std::int64_t seconds_left = seconds_fresh(head);
        if (head.status == 304) {
            if (!revalidates) {
                throw Error(ErrorCode::network, "the server answered 304 without being asked");
            }
            now = std::move(*old);
            if (now.may_be_fresh) {
                set_expiry(path, seconds_left);
            }
            return;
        }
        std::optional<DraftFile> bulk;
        now = {.entry = {.status = head.status},
               .may_be_fresh = seconds_left > 0,
               .seconds_left = seconds_left};
        if (head.status < 300) {
            now.revalidation = revalidation_header(head);
            now.entry.payload =
                digest(response, [&]() -> DraftFile& { return bulk.emplace(drafts_folder()); });
        }
        if (!is_local || bulk || !now.revalidation.empty()) {
            store(path, now, bulk);
        }
    });
    now.entry.is_current = true;
    return std::move(now.entry);
}

void ReplyCache::remember(const CacheKey& key, const std::string& payload,
                          const std::string& revalidation) {
    Stored stored{.entry = {.payload = payload}, .revalidation = revalidation};
    std::optional<DraftFile> no_bulk;
    store(path_of(key), stored, no_bulk);
}

void ReplyCache::forget(const CacheKey& key) const {
    ::unlink(path_of(key).c_str());
}

const fs::path& ReplyCache::drafts_folder() {
    const std::lock_guard lock(drafts_mutex_);
    if (!has_drafts_folder_) {
        make_directories(drafts_);
        remove_old_drafts(drafts_);
        has_drafts_folder_ = true;
    }
    return drafts_;
}

} // namespace lockstep::fetch
