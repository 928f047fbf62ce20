#include "fetch/files/reply_cache.hpp"

#include "base/io/binary.hpp"
#include "base/io/checksums.hpp"
#include "base/program.hpp"
#include "cache/upkeep.hpp"
#include "fetch/http/headers.hpp"

#include <array>
#include <ctime>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fmt/format.h>

namespace lockstep::fetch {

namespace {

// An entry's file is its bulk, its payload, its description and a Footer. Its modification time
// is the moment at which it expires, so that revalidating it rewrites nothing.

/// This mark must change whenever the form of any payload does.
constexpr std::uint32_t format_mark = 0x4C53'0005;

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

} // namespace

struct ReplyCache::Stored {
    CacheEntry entry;
    std::string revalidation; ///< a request header, or ""
    bool may_be_fresh = false;
    std::int64_t seconds_left = 0;
    bool is_private = false;
};

fs::path ReplyCache::path_of(const CacheKey& key) const {
    // Another version may parse the same reply differently.
    const auto digest = Sha256::of(fmt::format("{} {}", program_version(), key.name));
    return cache_.replies(key.kind) / digest.hex().substr(0, 40);
}

std::optional<ReplyCache::Stored> ReplyCache::load(const fs::path& path) const try {
    Descriptor opened(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!opened) {
        return std::nullopt;
    }
    File file(path, std::move(opened));
    struct stat status{};
    if (::fstat(file.descriptor(), &status) != 0 || status.st_size < off_t{sizeof(Footer)}) {
        return std::nullopt;
    }
    const std::uint64_t end = static_cast<std::uint64_t>(status.st_size) - sizeof(Footer);
    const auto footer = Decoder(read_part(file, end, sizeof(Footer))).fixed<Footer>();
    if (footer.mark != format_mark || footer.payload_size > end ||
        footer.description_size > end - footer.payload_size) {
        return std::nullopt;
    }
    const std::uint64_t size = footer.payload_size + footer.description_size;
    std::string bytes = read_part(file, end - size, size);
    if (update_crc32(0, bytes) != footer.checksum) {
        return std::nullopt;
    }
    Decoder description(std::string_view(bytes).substr(footer.payload_size));
    Stored stored{.entry = CacheEntry{.status = static_cast<int>(description.number())},
                  .revalidation = std::string(description.text()),
                  .may_be_fresh = description.number() != 0,
                  .seconds_left = status.st_mtim.tv_sec - std::time(nullptr)};
    bytes.resize(footer.payload_size);
    stored.entry.payload = std::move(bytes);
    stored.entry.file = std::move(file);
    return stored;
} catch (const Error&) {
    return std::nullopt;
}

void ReplyCache::store(const fs::path& path, Stored& stored, std::optional<AtomicFile>& bulk) {
    const std::string& payload = stored.entry.payload;
    Encoder ending;
    ending.number(static_cast<std::uint64_t>(stored.entry.status));
    ending.text(stored.revalidation);
    ending.number(stored.may_be_fresh ? 1 : 0);
    const auto checksum = update_crc32(update_crc32(0, payload), ending.bytes());
    ending.fixed(Footer{payload.size(), ending.bytes().size(), checksum, format_mark});
    const bool is_needed = bulk.has_value();
    try {
        AtomicFile& draft =
            bulk ? *bulk : bulk.emplace(new_draft(), fs::path(), stored.is_private ? 0600U : 0666U);
        draft.write(payload);
        draft.write(ending.bytes());
        if (is_needed) {
            // Opened first, since another process may replace the entry at any time.
            stored.entry.file = File::open_to_read(draft.draft());
        }
        draft.commit(path);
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

CacheEntry ReplyCache::fetch(const CacheKey& key, HttpRequest request, MaxAge max_age,
                             const Reader& read, const std::function<bool()>& holds_secret) {
    const auto path = path_of(key);
    const bool is_local = request.url.is_file();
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
        std::optional<AtomicFile> bulk;
        now = {.entry = {.status = head.status},
               .may_be_fresh = seconds_left > 0,
               .seconds_left = seconds_left};
        if (head.status < 300) {
            now.revalidation = revalidation_header(head);
            now.entry.payload =
                read(response, [&]() -> AtomicFile& { return bulk.emplace(new_draft()); });
            now.is_private = holds_secret && holds_secret();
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
    std::optional<AtomicFile> no_bulk;
    store(path_of(key), stored, no_bulk);
}

void ReplyCache::forget(const CacheKey& key) const {
    ::unlink(path_of(key).c_str());
}

fs::path ReplyCache::new_draft() {
    const std::lock_guard lock(drafts_mutex_);
    if (!has_drafts_folder_) {
        make_directories(cache_.drafts());
        prune_old_drafts(cache_, CacheChange::apply);
        has_drafts_folder_ = true;
    }
    return cache_.drafts() / unique_suffix();
}

} // namespace lockstep::fetch
