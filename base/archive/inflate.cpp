#include "base/archive/inflate.hpp"

#include <libdeflate.h>
#include <memory>
#include <new>
#include <string>
#include <utility>

#ifdef LOCKSTEP_HAS_ISAL
#include <isa-l/igzip_lib.h>
#else
#define ZLIB_CONST
#include <zlib.h>
#endif

namespace lockstep {
namespace {

using InflateInput = std::function<std::string_view()>;
using InflateOutput = std::function<void(std::string_view)>;

/// libdeflate is the faster, but needs all of its input and output in memory.
constexpr std::uint64_t max_whole_size = std::uint64_t{2} * 1024 * 1024;
constexpr std::size_t inflate_piece_size = std::size_t{256} * 1024;

bool inflate_whole(const InflateInput& input, std::uint64_t compressed_size, std::size_t size,
                   const InflateOutput& output) {
    thread_local const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)>
        decompressor(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
    if (!decompressor) {
        throw std::bad_alloc();
    }
    std::string joined;
    std::string_view compressed = input();
    if (compressed.size() < compressed_size) {
        for (; !compressed.empty(); compressed = input()) {
            joined += compressed;
        }
        compressed = joined;
    }
    const auto buffer = std::make_unique_for_overwrite<char[]>(size);
    std::size_t produced = 0;
    if (libdeflate_deflate_decompress(decompressor.get(), compressed.data(), compressed.size(),
                                      buffer.get(), size, &produced) != LIBDEFLATE_SUCCESS) {
        return false;
    }
    output({buffer.get(), produced});
    return true;
}

#ifdef LOCKSTEP_HAS_ISAL
bool inflate_pieces(const InflateInput& input, const InflateOutput& output) {
    const auto state = std::make_unique<inflate_state>();
    isal_inflate_init(state.get());
    const auto buffer = std::make_unique_for_overwrite<char[]>(inflate_piece_size);
    for (bool is_stuck = false; !is_stuck && state->block_state != ISAL_BLOCK_FINISH;) {
        state->next_out = reinterpret_cast<std::uint8_t*>(buffer.get());
        state->avail_out = inflate_piece_size;
        // Whole pieces make aligned writes, which the page cache keeps in larger units.
        while (!is_stuck && state->avail_out > 0 && state->block_state != ISAL_BLOCK_FINISH) {
            if (state->avail_in == 0) {
                const std::string_view piece = input();
                state->next_in = reinterpret_cast<std::uint8_t*>(const_cast<char*>(piece.data()));
                state->avail_in = static_cast<std::uint32_t>(piece.size());
            }
            const std::pair before(state->avail_in, state->avail_out);
            if (isal_inflate(state.get()) != ISAL_DECOMP_OK) {
                return false;
            }
            is_stuck = before == std::pair(state->avail_in, state->avail_out);
        }
        output({buffer.get(), inflate_piece_size - state->avail_out});
    }
    return state->block_state == ISAL_BLOCK_FINISH;
}
#else
bool inflate_pieces(const InflateInput& input, const InflateOutput& output) {
    z_stream stream{};
    if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) {
        throw std::bad_alloc();
    }
    const std::unique_ptr<z_stream, int (*)(z_stream*)> ender(&stream, inflateEnd);
    const auto buffer = std::make_unique_for_overwrite<char[]>(inflate_piece_size);
    int status = Z_OK;
    while (status == Z_OK) {
        if (stream.avail_in == 0) {
            const std::string_view piece = input();
            stream.next_in = reinterpret_cast<const Bytef*>(piece.data());
            stream.avail_in = static_cast<uInt>(piece.size());
        }
        stream.next_out = reinterpret_cast<Bytef*>(buffer.get());
        stream.avail_out = inflate_piece_size;
        status = inflate(&stream, Z_NO_FLUSH);
        output({buffer.get(), inflate_piece_size - stream.avail_out});
    }
    return status == Z_STREAM_END;
}
#endif

} // namespace

std::uint32_t update_crc32(std::uint32_t crc, std::string_view data) {
    return data.empty() ? crc : libdeflate_crc32(crc, data.data(), data.size());
}

bool inflate_stream(const InflateInput& input, std::uint64_t compressed_size, std::uint64_t size,
                    const InflateOutput& output) {
    if (size <= max_whole_size && compressed_size <= max_whole_size) {
        return inflate_whole(input, compressed_size, size, output);
    }
    return inflate_pieces(input, output);
}

} // namespace lockstep
