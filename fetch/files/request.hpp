#pragma once

#include "base/io/sha256.hpp"

#include <string>

namespace lockstep {

/// Names one locked file.
struct FileRequest {
    std::string source;
    std::string package; ///< the project whose page lists it, or its conda name
    std::string subdir;  ///< empty unless it is a conda package
    std::string file;
    std::string url; ///< only for a direct URL
    Sha256 sha256;
    std::uint64_t size = 0;
    std::string commit{}; ///< only for a git source, whose file is the archive of this commit
};

/// Sees a download's bytes in order as they arrive, before they are verified. It may block.
class DownloadObserver {
public:
    virtual ~DownloadObserver() = default;
    virtual void received(std::string_view bytes) = 0;
    /// The download begins again from its first byte.
    virtual void restarted() = 0;
};

} // namespace lockstep
