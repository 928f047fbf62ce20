#pragma once

#include "fetch/reply_cache.hpp"
#include "packages/sources.hpp"

namespace lockstep::fetch {

/// Whole files that locking had to download, kept by hash until an install takes them.
class KeptFiles {
public:
    explicit KeptFiles(ReplyCache& cache) : cache_(cache) {}

    FileIdentity keep(ByteStream& bytes);
    /// The file may be damaged: whoever reads it checks its hash.
    std::optional<fs::path> find(const Sha256& sha256) const;
    void remove(const Sha256& sha256) const;
    fs::path path_of(const Sha256& sha256) const;

private:
    ReplyCache& cache_;
};

/// Reads a stream to its end, copying it to `copy` unless that is null.
FileIdentity identify(ByteStream& bytes, DraftFile* copy = nullptr);

} // namespace lockstep::fetch
