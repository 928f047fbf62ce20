#include "fetch/http/byte_stream.hpp"

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/text.hpp"

#include <new>
#include <span>

#include <fmt/format.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

namespace lockstep::fetch {

namespace {

constexpr std::size_t piece_size = 256 << 10;

Error undecodable(const std::string& reason) {
    return {ErrorCode::network, "cannot decompress the reply", {reason}};
}

class Decompressor : public ByteStream {
public:
    Decompressor(ByteStream& source, std::uint64_t limit) : source_(source), limit_(limit) {}

    std::string_view read() final {
        while (true) {
            check_interrupt();
            if (input_.empty() && !may_hold_more_) {
                input_ = source_.read();
                if (input_.empty()) {
                    return is_whole_ ? std::string_view() : throw undecodable("it is cut short");
                }
            }
            const Step done = step(input_, {output_.get(), piece_size});
            input_.remove_prefix(done.consumed);
            is_whole_ = done.ends_frame;
            may_hold_more_ = !is_whole_ && done.produced == piece_size;
            total_ += done.produced;
            check_limit(total_, limit_, "the decompressed reply");
            if (done.produced > 0) {
                return {output_.get(), done.produced};
            }
        }
    }

protected:
    struct Step {
        std::size_t consumed;
        std::size_t produced;
        bool ends_frame;
    };

    virtual Step step(std::string_view input, std::span<char> output) = 0;

private:
    ByteStream& source_;
    std::uint64_t limit_;
    std::uint64_t total_ = 0;
    std::string_view input_;
    std::unique_ptr<char[]> output_ = std::make_unique_for_overwrite<char[]>(piece_size);
    bool is_whole_ = false;
    bool may_hold_more_ = false;
};

class Gzip final : public Decompressor {
public:
    Gzip(ByteStream& source, std::uint64_t limit) : Decompressor(source, limit) {
        constexpr int gzip_or_zlib_header = 32;
        if (inflateInit2(&state_, MAX_WBITS + gzip_or_zlib_header) != Z_OK) {
            throw std::bad_alloc();
        }
    }
    Gzip(const Gzip&) = delete;
    Gzip& operator=(const Gzip&) = delete;
    ~Gzip() override { inflateEnd(&state_); }

private:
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
            throw undecodable(state_.msg ? state_.msg : "it is not gzip");
        }
        const Step done{input.size() - state_.avail_in, output.size() - state_.avail_out,
                        result == Z_STREAM_END};
        if (done.ends_frame) {
            inflateReset(&state_);
        }
        return done;
    }

    z_stream state_{};
};

class Zstd final : public Decompressor {
public:
    Zstd(ByteStream& source, std::uint64_t limit) : Decompressor(source, limit) {
        if (!state_) {
            throw std::bad_alloc();
        }
    }

private:
    Step step(std::string_view input, std::span<char> output) override {
        ZSTD_inBuffer in{input.data(), input.size(), 0};
        ZSTD_outBuffer out{output.data(), output.size(), 0};
        const std::size_t result = ZSTD_decompressStream(state_.get(), &out, &in);
        if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation) {
            throw std::bad_alloc();
        }
        if (ZSTD_isError(result)) {
            throw undecodable(to_lower(ZSTD_getErrorName(result)));
        }
        return {in.pos, out.pos, result == 0};
    }

    std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> state_{ZSTD_createDCtx(),
                                                                   ZSTD_freeDCtx};
};

} // namespace

std::string read_all(ByteStream& stream) {
    std::string bytes;
    for (auto piece = stream.read(); !piece.empty(); piece = stream.read()) {
        bytes += piece;
    }
    return bytes;
}

void check_limit(std::uint64_t size, std::uint64_t limit, std::string_view what) {
    if (size > limit) {
        throw Error(ErrorCode::limit_exceeded,
                    fmt::format("{} is larger than the limit of {}", what, format_size(limit)), {},
                    "no real source sends this much; check the source's address");
    }
}

std::unique_ptr<ByteStream> decompressing(ByteStream& source, std::string_view encoding,
                                          std::uint64_t limit) {
    if (encoding == "zstd") {
        return std::make_unique<Zstd>(source, limit);
    }
    if (encoding == "gzip" || encoding == "x-gzip" || encoding == "deflate") {
        return std::make_unique<Gzip>(source, limit);
    }
    throw undecodable(fmt::format("its encoding `{}` was not asked for", printable(encoding)));
}

} // namespace lockstep::fetch
