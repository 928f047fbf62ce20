#include "deploy/image/gzip_writer.hpp"

#include "base/interrupt.hpp"
#include "base/os/workers.hpp"

#include <algorithm>
#include <libdeflate.h>
#include <memory>
#include <new>
#include <utility>

namespace lockstep::deploy {
namespace {

constexpr std::size_t gzip_chunk_size = std::size_t{1} << 20;
constexpr int gzip_level = 2;
/// One thread reads and hashes for all of them, and cannot keep more busy.
constexpr std::size_t most_gzip_threads = 32;

std::string gzip_member(std::string_view input) {
    const std::unique_ptr<libdeflate_compressor, void (*)(libdeflate_compressor*)> compressor(
        libdeflate_alloc_compressor(gzip_level), libdeflate_free_compressor);
    if (!compressor) {
        throw std::bad_alloc();
    }
    std::string output(libdeflate_gzip_compress_bound(compressor.get(), input.size()), '\0');
    output.resize(libdeflate_gzip_compress(compressor.get(), input.data(), input.size(),
                                           output.data(), output.size()));
    return output;
}

} // namespace

GzipWriter::GzipWriter(ByteSink sink)
    : sink_(std::move(sink)), threads_(std::min(usable_cores(), most_gzip_threads)),
      pool_(threads_) {}

void GzipWriter::write(std::string_view bytes) {
    while (!bytes.empty()) {
        chunk_.reserve(gzip_chunk_size);
        const std::string_view part = bytes.substr(0, gzip_chunk_size - chunk_.size());
        chunk_ += part;
        bytes.remove_prefix(part.size());
        if (chunk_.size() == gzip_chunk_size) {
            submit();
            drain(2 * threads_);
        }
    }
}

void GzipWriter::finish() {
    if (!chunk_.empty()) {
        submit();
    }
    drain(0);
}

void GzipWriter::submit() {
    check_interrupt();
    pending_.push_back(submit_for_result(
        pool_, [input = std::exchange(chunk_, {})] { return gzip_member(input); }));
}

void GzipWriter::drain(std::size_t left) {
    for (; pending_.size() > left; pending_.pop_front()) {
        sink_(pending_.front().get());
    }
}

} // namespace lockstep::deploy
