#include "base/archive/compress.hpp"

#include "base/error.hpp"

#include <zstd.h>

namespace lockstep {

std::string zstd_compressed(std::string_view bytes, int level) {
    std::string packed(ZSTD_compressBound(bytes.size()), '\0');
    const std::size_t size =
        ZSTD_compress(packed.data(), packed.size(), bytes.data(), bytes.size(), level);
    if (ZSTD_isError(size) != 0) {
        const char* const reason = ZSTD_getErrorName(size);
        throw Error(ErrorCode::internal, "cannot compress", {reason}).quoting(reason);
    }
    packed.resize(size);
    return packed;
}

} // namespace lockstep
