#pragma once

#include "base/io/bytes.hpp"
#include "base/os/workers.hpp"

#include <deque>
#include <future>
#include <string>

namespace lockstep::deploy {

/// Compresses on all cores in bounded memory. Each mebibyte becomes a gzip member of its own
/// (RFC 1952, 2.2), so the bytes depend neither on the cores nor on how the input is cut.
class GzipWriter {
public:
    explicit GzipWriter(ByteSink sink);

    void write(std::string_view bytes);
    /// Hands over the rest. The writer can then start another stream.
    void finish();

private:
    void submit();
    void drain(std::size_t left);

    ByteSink sink_;
    std::size_t threads_;
    std::string chunk_;
    std::deque<std::future<std::string>> pending_;
    WorkerPool pool_;
};

} // namespace lockstep::deploy
