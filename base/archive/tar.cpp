#include "base/archive/tar.hpp"

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/os/heap.hpp"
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

#define ZSTD_STATIC_LINKING_ONLY // for a custom allocator, whose interface is the same since 1.1
#include <zstd.h>
#include <zstd_errors.h>

namespace lockstep {
namespace {

constexpr std::size_t tar_piece_size = std::size_t{256} * 1024;
/// A larger archive is decompressed on one core while its reader works on another.
constexpr std::uint64_t large_size = 8'000'000;
constexpr std::string_view zstd_magic = "\x28\xb5\x2f\xfd";

Error damaged(const char* cause) {
    return Error(ErrorCode::invalid_source, "invalid tar archive",
                 {cause != nullptr ? cause : "it is damaged"});
}

/// The memory that a zstd frame needs to be read (RFC 8878, 3.1.1.1.2).
std::uint64_t zstd_window(std::string_view frame) {
    const std::uint64_t content = ZSTD_getFrameContentSize(frame.data(), frame.size());
    const bool single_segment = frame.size() < 6 || (frame[4] & 0x20) != 0;
    if (single_segment) {
        return content;
    }
    return std::min(content, std::uint64_t{1024} << (static_cast<unsigned char>(frame[5]) >> 3));
}

/// Matches are copied from all over the window, which is quicker in huge pages.
ZSTD_DCtx* new_zstd_decoder() {
    return ZSTD_createDCtx_advanced({[](void*, std::size_t size) { return allocate_buffer(size); },
                                     [](void*, void* block) { free_buffer(block); }, nullptr});
}

/// The archive's bytes for libarchive. zstd is undone here, where its memory can be rationed.
class TarBytes {
public:
    TarBytes(const ByteSource& source, std::uint64_t offset, std::uint64_t size)
        : source_(source), offset_(offset), left_(size) {
        refill();
        if (!pending_.starts_with(zstd_magic)) {
            return;
        }
        // The highest levels use 128 MB, so large archives of that kind take turns.
        static std::mutex large_window;
        if (size > 1'000'000 && zstd_window(pending_) > std::uint64_t{8} << 20) {
            turn_ = std::unique_lock(large_window);
        }
        zstd_.reset(new_zstd_decoder());
        if (!zstd_) {
            throw std::bad_alloc();
        }
        if (size > large_size) {
            ahead_.emplace([this](char* out, std::size_t room) { return decompress(out, room); });
        } else {
            output_ = std::make_unique_for_overwrite<char[]>(tar_piece_size);
        }
    }

    std::string_view next() {
        check_interrupt();
        if (ahead_) {
            return ahead_->next();
        }
        if (zstd_) {
            return {output_.get(), decompress(output_.get(), tar_piece_size)};
        }
        refill();
        return std::exchange(pending_, {});
    }

private:
    void refill() {
        if (pending_.empty() && left_ > 0) {
            const std::size_t size = std::min<std::uint64_t>(left_, tar_piece_size);
            source_.read_at(offset_, input_.get(), size);
            offset_ += size;
            left_ -= size;
            pending_ = {input_.get(), size};
        }
    }

    std::size_t decompress(char* buffer, std::size_t size) {
        ZSTD_outBuffer out{buffer, size, 0};
        do {
            refill();
            if (pending_.empty() && !inside_frame_) {
                break;
            }
            ZSTD_inBuffer in{pending_.data(), pending_.size(), 0};
            const std::size_t status = ZSTD_decompressStream(zstd_.get(), &out, &in);
            if (ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation) {
                throw std::bad_alloc();
            }
            if (ZSTD_isError(status) != 0) {
                throw damaged(ZSTD_getErrorName(status));
            }
            inside_frame_ = status != 0;
            if (in.size == 0 && out.pos == 0 && inside_frame_) {
                throw damaged("its compressed data is cut short");
            }
            pending_.remove_prefix(in.pos);
        } while (out.pos == 0);
        return out.pos;
    }

    const ByteSource& source_;
    std::uint64_t offset_;
    std::uint64_t left_;
    std::unique_ptr<char[]> input_ = std::make_unique_for_overwrite<char[]>(tar_piece_size);
    std::unique_ptr<char[]> output_;
    std::string_view pending_;
    std::unique_lock<std::mutex> turn_;
    std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> zstd_{nullptr, ZSTD_freeDCtx};
    bool inside_frame_ = false;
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

struct TarReader::State {
    TarBytes bytes;
    std::unique_ptr<archive, int (*)(archive*)> reader{archive_read_new(), archive_read_free};
    std::exception_ptr failure{}; ///< of `bytes`, which must not throw through libarchive
    std::uint64_t size = 0;
    std::uint64_t position = 0;
    std::string_view block{};
    std::uint64_t block_position = 0;

    static la_ssize_t supply(archive* /*reader*/, void* self, const void** buffer) noexcept {
        auto& state = *static_cast<State*>(self);
        try {
            const std::string_view piece = state.bytes.next();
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
            throw damaged(archive_error_string(reader.get()));
        }
        return status;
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
    : state_(new State{.bytes = TarBytes(source, offset, size)}) {
    archive* reader = state_->reader.get();
    if (reader == nullptr) {
        throw std::bad_alloc();
    }
    archive_read_support_filter_bzip2(reader);
    archive_read_support_filter_gzip(reader);
    archive_read_support_filter_xz(reader);
    archive_read_support_format_tar(reader);
    state_->checked(archive_read_open(reader, state_.get(), nullptr, State::supply, nullptr));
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
