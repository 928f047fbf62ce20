#pragma once

#include "base/archive/decompress.hpp"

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

/// The Error, with the code `invalid_source`, for a damaged tar archive.
Error invalid_tar(const char* reason);

/// Reads a tar archive from front to back in bounded memory, whether it is plain or compressed
/// with zstd, bzip2, gzip or xz. As a stream it gives the contents of the present member.
class TarReader final : public ByteStream {
public:
    /// The archive is the `size` bytes of `source` from `offset` on.
    TarReader(const ByteSource& source, std::uint64_t offset, std::uint64_t size);
    explicit TarReader(ByteStream& source, DamageError damage = invalid_tar);
    ~TarReader() override;

    /// Moves to the next member; nothing at the end.
    std::optional<TarEntry> next();
    std::string_view read() override;

private:
    struct State;
    std::unique_ptr<State> state_;
};

} // namespace lockstep
