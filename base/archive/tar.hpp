#pragma once

#include "base/archive/zip.hpp"

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace lockstep {

/// A member's header. Names are the archive's own bytes, and may be hostile.
struct TarEntry {
    enum class Kind { file, folder, symlink, hardlink, special };

    Kind kind = Kind::file;
    std::string name;
    std::string link_target;
    std::uint64_t size = 0;
    std::uint32_t mode = 0;
    std::int64_t modified = 0; ///< seconds since 1970
};

/// Reads a tar archive from front to back in bounded memory, whether it is plain or compressed
/// with zstd, bzip2 or gzip. Throws Error with the code `invalid_source` for a damaged one.
class TarReader {
public:
    /// The archive is the `size` bytes of `source` from `offset` on.
    TarReader(const ByteSource& source, std::uint64_t offset, std::uint64_t size);
    ~TarReader();

    /// Moves to the next member; nothing at the end.
    std::optional<TarEntry> next();
    /// The next piece of the member's contents, valid until the next call; empty at their end.
    std::string_view read();

private:
    struct State;
    std::unique_ptr<State> state_;
};

} // namespace lockstep
