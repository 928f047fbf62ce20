#include "base/archive/tar.hpp"

#include "base/interrupt.hpp"
#include "base/os/read_ahead.hpp"

#include <algorithm>
#include <archive.h>
#include <archive_entry.h>
#include <array>
#include <cerrno>
#include <exception>
#include <mutex>
#include <new>
#include <utility>
#include <zstd.h>

namespace lockstep {
namespace {

/// A larger archive is decompressed on one core while its reader works on another.
constexpr std::uint64_t large_size = 8'000'000;
constexpr std::string_view zstd_magic = "\x28\xb5\x2f\xfd";

/// The memory that a zstd frame needs to be read (RFC 8878, 3.1.1.1.2).
std::uint64_t zstd_window(std::string_view frame) {
    const std::uint64_t content = ZSTD_getFrameContentSize(frame.data(), frame.size());
    const bool single_segment = frame.size() < 6 || (frame[4] & 0x20) != 0;
    if (single_segment) {
        return content;
    }
    return std::min(content, std::uint64_t{1024} << (static_cast<unsigned char>(frame[5]) >> 3));
}

/// A part of a source, for libarchive. zstd is undone here, where its memory can be rationed.
class TarBytes final : public ByteStream {
public:
    TarBytes(const ByteSource& source, std::uint64_t offset, std::uint64_t size)
        : stored_(source, offset, size) {
        if (!stored_.peek().starts_with(zstd_magic)) {
            return;
        }
        // The highest levels use 128 MB, so large archives of that kind take turns.
        static std::mutex large_window;
        if (size > 1'000'000 && zstd_window(stored_.peek()) > std::uint64_t{8} << 20) {
            turn_ = std::unique_lock(large_window);
        }
        Decompressor& zstd = zstd_.emplace(stored_, Compression::zstd, invalid_tar);
        if (size > large_size) {
            ahead_.emplace(
                [&zstd](char* out, std::size_t room) { return zstd.read_into({out, room}); });
        }
    }

    std::string_view read() override {
        check_interrupt();
        if (ahead_) {
            return ahead_->next();
        }
        return zstd_ ? zstd_->read() : stored_.read();
    }

private:
    SourceStream stored_;
    std::unique_lock<std::mutex> turn_;
    std::optional<Decompressor> zstd_;
    std::optional<ReadAhead> ahead_; ///< last, since its thread uses the others
};

std::string text_of(const char* text) {
    return text != nullptr ? text : "";
}

TarEntry describe(archive_entry* header) {
    TarEntry entry{.name = text_of(archive_entry_pathname(header)),
                   .mode = static_cast<std::uint32_t>(archive_entry_perm(header)),
                   .modified = archive_entry_mtime(header)};
    if (archive_entry_hardlink(header) != nullptr) {
        entry.kind = TarEntry::Kind::hardlink;
        entry.link_target = archive_entry_hardlink(header);
    } else if (archive_entry_filetype(header) == AE_IFLNK) {
        entry.kind = TarEntry::Kind::symlink;
        entry.link_target = text_of(archive_entry_symlink(header));
    } else if (archive_entry_filetype(header) == AE_IFDIR) {
        entry.kind = TarEntry::Kind::folder;
    } else if (archive_entry_filetype(header) == AE_IFREG) {
        entry.size = static_cast<std::uint64_t>(archive_entry_size(header));
    } else {
        entry.kind = TarEntry::Kind::special;
    }
    return entry;
}

} // namespace

Error invalid_tar(const char* reason) {
    return Error(ErrorCode::invalid_source, "invalid tar archive",
                 {reason != nullptr ? reason : "its compressed data is cut short"});
}

struct TarReader::State {
    std::unique_ptr<ByteStream> owned_bytes{};
    ByteStream* bytes = owned_bytes.get();
    DamageError damage = invalid_tar;
    std::unique_ptr<archive, int (*)(archive*)> reader{archive_read_new(), archive_read_free};
    std::exception_ptr failure{}; ///< of `bytes`, which must not throw through libarchive
    std::uint64_t size = 0;
    std::uint64_t position = 0;
    std::string_view block{};
    std::uint64_t block_position = 0;

    static la_ssize_t supply(archive* /*reader*/, void* self, const void** buffer) noexcept {
        auto& state = *static_cast<State*>(self);
        try {
            const std::string_view piece = state.bytes->read();
            *buffer = piece.data();
            return static_cast<la_ssize_t>(piece.size());
        } catch (...) {
            state.failure = std::current_exception();
            return ARCHIVE_FATAL;
        }
    }

    /// Warnings pass: they are about names outside the locale, which then keep their bytes.
    int checked(int status) const {
        if (failure) {
            std::rethrow_exception(failure);
        }
        if (status != ARCHIVE_OK && status != ARCHIVE_EOF && status != ARCHIVE_WARN) {
            if (archive_errno(reader.get()) == ENOMEM) {
                throw std::bad_alloc();
            }
            const char* reason = archive_error_string(reader.get());
            throw reason != nullptr ? damage(reason).quoting(reason) : damage("it is damaged");
        }
        return status;
    }

    void open() {
        if (!reader) {
            throw std::bad_alloc();
        }
        archive_read_support_filter_bzip2(reader.get());
        archive_read_support_filter_gzip(reader.get());
        archive_read_support_filter_xz(reader.get());
        if (!owned_bytes) {
            archive_read_support_filter_zstd(reader.get());
        }
        archive_read_support_format_tar(reader.get());
        checked(archive_read_open(reader.get(), this, nullptr, supply, nullptr));
    }

    void load_block() {
        const void* data = nullptr;
        std::size_t length = 0;
        la_int64_t offset = 0;
        const bool ended =
            checked(archive_read_data_block(reader.get(), &data, &length, &offset)) == ARCHIVE_EOF;
        block =
            ended ? std::string_view() : std::string_view(static_cast<const char*>(data), length);
        block_position = ended ? size : static_cast<std::uint64_t>(offset);
    }
};

TarReader::TarReader(const ByteSource& source, std::uint64_t offset, std::uint64_t size)
    : state_(new State{.owned_bytes = std::make_unique<TarBytes>(source, offset, size)}) {
    state_->open();
}

TarReader::TarReader(ByteStream& source, DamageError damage)
    : state_(new State{.bytes = &source, .damage = std::move(damage)}) {
    state_->open();
}

TarReader::~TarReader() = default;

std::optional<TarEntry> TarReader::next() {
    archive_entry* header = nullptr;
    if (state_->checked(archive_read_next_header(state_->reader.get(), &header)) == ARCHIVE_EOF) {
        return std::nullopt;
    }
    TarEntry entry = describe(header);
    state_->size = entry.size;
    state_->position = 0;
    state_->block = {};
    state_->block_position = 0;
    return entry;
}

std::string_view TarReader::read() {
    static constexpr std::array<char, 16384> zeros{};
    State& state = *state_;
    while (state.position < state.size) {
        std::string_view piece;
        if (state.position < state.block_position) { // a hole in a sparse file
            piece = {zeros.data(),
                     std::min<std::uint64_t>(zeros.size(), state.block_position - state.position)};
        } else {
            piece = std::exchange(state.block, {});
        }
        if (piece.empty()) {
            state.load_block();
            continue;
        }
        piece = piece.substr(0, state.size - state.position);
        state.position += piece.size();
        return piece;
    }
    return {};
}

} // namespace lockstep
