#include "base/archive/decompress.hpp"

#include "base/interrupt.hpp"

#include <libdeflate.h>
#include <new>

#define ZLIB_CONST
#include <zlib.h>

#include <zstd.h>
#include <zstd_errors.h>

#ifdef __x86_64__
#include <isa-l/igzip_lib.h>
#endif

namespace lockstep {

/// One library's decompression, as a step from some input to some output.
class Decompressor::Codec {
public:
    struct Step {
        std::size_t consumed = 0;
        std::size_t produced = 0;
        bool ends_frame = false;
        const char* damage = nullptr;
    };

    Codec() = default;
    Codec(const Codec&) = delete;
    Codec& operator=(const Codec&) = delete;
    virtual ~Codec() = default;
    virtual Step step(std::string_view input, std::span<char> output) = 0;
};

namespace {

constexpr const char* invalid_deflate = "it is not deflate data";

class ZlibCodec final : public Decompressor::Codec {
public:
    explicit ZlibCodec(int window_bits) {
        if (inflateInit2(&state_, window_bits) != Z_OK) {
            throw std::bad_alloc();
        }
    }
    ~ZlibCodec() override { inflateEnd(&state_); }

    Step step(std::string_view input, std::span<char> output) override {
        state_.next_in = reinterpret_cast<const Bytef*>(input.data());
        state_.avail_in = static_cast<uInt>(input.size());
        state_.next_out = reinterpret_cast<Bytef*>(output.data());
        state_.avail_out = static_cast<uInt>(output.size());
        const int result = inflate(&state_, Z_NO_FLUSH);
        if (result == Z_MEM_ERROR) {
            throw std::bad_alloc();
        }
        if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR) {
            return {.damage = state_.msg != nullptr ? state_.msg : "it is not gzip"};
        }
        if (result == Z_STREAM_END) {
            inflateReset(&state_);
        }
        return {input.size() - state_.avail_in, output.size() - state_.avail_out,
                result == Z_STREAM_END};
    }

private:
    z_stream state_{};
};

#ifdef __x86_64__
/// ISA-L inflates twice as fast as zlib, which decides how long CUDA wheels take.
class IsalCodec final : public Decompressor::Codec {
public:
    IsalCodec() { isal_inflate_init(&state_); }

    Step step(std::string_view input, std::span<char> output) override {
        state_.next_in = reinterpret_cast<std::uint8_t*>(const_cast<char*>(input.data()));
        state_.avail_in = static_cast<std::uint32_t>(input.size());
        state_.next_out = reinterpret_cast<std::uint8_t*>(output.data());
        state_.avail_out = static_cast<std::uint32_t>(output.size());
        if (isal_inflate(&state_) != ISAL_DECOMP_OK) {
            return {.damage = invalid_deflate};
        }
        return {input.size() - state_.avail_in, output.size() - state_.avail_out,
                state_.block_state == ISAL_BLOCK_FINISH};
    }

private:
    inflate_state state_{};
};
#endif

class ZstdCodec final : public Decompressor::Codec {
public:
    ZstdCodec() : state_(ZSTD_createDCtx()) {
        if (state_ == nullptr) {
            throw std::bad_alloc();
        }
    }
    ~ZstdCodec() override { ZSTD_freeDCtx(state_); }

    Step step(std::string_view input, std::span<char> output) override {
        ZSTD_inBuffer in{input.data(), input.size(), 0};
        ZSTD_outBuffer out{output.data(), output.size(), 0};
        const std::size_t result = ZSTD_decompressStream(state_, &out, &in);
        if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation) {
            throw std::bad_alloc();
        }
        return {in.pos, out.pos, result == 0,
                ZSTD_isError(result) != 0 ? ZSTD_getErrorName(result) : nullptr};
    }

private:
    ZSTD_DCtx* state_;
};

std::unique_ptr<Decompressor::Codec> codec_for(Compression compression) {
    constexpr int gzip_or_zlib_header = 32;
    switch (compression) {
    case Compression::gzip:
        return std::make_unique<ZlibCodec>(MAX_WBITS + gzip_or_zlib_header);
    case Compression::zstd:
        return std::make_unique<ZstdCodec>();
    case Compression::deflate:
        break;
    }
#ifdef __x86_64__
    return std::make_unique<IsalCodec>();
#else
    return std::make_unique<ZlibCodec>(-MAX_WBITS);
#endif
}

} // namespace

Decompressor::Decompressor(ByteStream& source, Compression compression, DamageError damage)
    : source_(source), is_raw_deflate_(compression == Compression::deflate),
      damage_(std::move(damage)), codec_(codec_for(compression)) {}

Decompressor::~Decompressor() = default;

std::string_view Decompressor::read() {
    if (!buffer_) {
        buffer_ = std::make_unique_for_overwrite<char[]>(byte_piece_size);
    }
    return {buffer_.get(), read_into({buffer_.get(), byte_piece_size})};
}

std::size_t Decompressor::read_into(std::span<char> output) {
    // Whole pieces of a wheel's files make aligned writes, which the page cache keeps in larger
    // units. Other readers get what there is at once.
    const std::size_t enough = is_raw_deflate_ ? output.size() : 1;
    std::size_t done = 0;
    while (done < enough && !(is_raw_deflate_ && at_frame_end_)) {
        check_interrupt();
        const bool drains = input_.empty() && may_hold_more_;
        if (input_.empty() && !drains) {
            input_ = source_.read();
            if (input_.empty() && at_frame_end_) {
                break;
            }
        }
        const Codec::Step step = codec_->step(input_, output.subspan(done));
        const bool is_stuck = step.consumed == 0 && step.produced == 0 && !step.ends_frame;
        if (step.damage != nullptr || (is_stuck && !drains)) {
            throw damage_(step.damage).quoting(step.damage != nullptr ? step.damage : "");
        }
        input_.remove_prefix(step.consumed);
        done += step.produced;
        at_frame_end_ = step.ends_frame;
        may_hold_more_ = !at_frame_end_ && done == output.size();
    }
    return done;
}

void inflate_into(const ByteSink& sink, ByteStream& source, std::uint64_t compressed_size,
                  std::uint64_t size, const DamageError& damage) {
    // libdeflate is the fastest, but needs all of its input and output in memory.
    constexpr std::uint64_t max_whole_size = std::uint64_t{2} << 20;
    if (size > max_whole_size || compressed_size > max_whole_size) {
        Decompressor inflated(source, Compression::deflate, damage);
        copy_bytes(inflated, sink);
        return;
    }
    thread_local const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)>
        decompressor(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
    if (!decompressor) {
        throw std::bad_alloc();
    }
    std::string joined;
    std::string_view compressed = source.read();
    if (compressed.size() < compressed_size) {
        joined = compressed;
        copy_bytes(source, [&joined](std::string_view piece) { joined += piece; });
        compressed = joined;
    }
    const auto buffer = std::make_unique_for_overwrite<char[]>(size);
    std::size_t produced = 0;
    if (libdeflate_deflate_decompress(decompressor.get(), compressed.data(), compressed.size(),
                                      buffer.get(), size, &produced) != LIBDEFLATE_SUCCESS) {
        throw damage(invalid_deflate);
    }
    sink({buffer.get(), produced});
}

} // namespace lockstep
