#include "fetch/kept_files.hpp"

namespace lockstep::fetch {

FileIdentity identify(ByteStream& bytes, DraftFile* copy) {
    Sha256Hasher hasher;
    std::uint64_t size = 0;
    for (auto piece = bytes.read(); !piece.empty(); piece = bytes.read()) {
        hasher.update(piece);
        size += piece.size();
        if (copy) {
            copy->write(piece);
        }
    }
    return {hasher.finish(), size};
}

FileIdentity KeptFiles::keep(ByteStream& bytes) {
    DraftFile draft(cache_.drafts_folder());
    const auto identity = identify(bytes, &draft);
    draft.publish(path_of(identity.sha256));
    return identity;
}

std::optional<fs::path> KeptFiles::find(const Sha256& sha256) const {
    auto path = path_of(sha256);
    std::error_code absent;
    return fs::exists(path, absent) ? std::optional(std::move(path)) : std::nullopt;
}

void KeptFiles::remove(const Sha256& sha256) const {
    std::error_code ignored;
    fs::remove(path_of(sha256), ignored);
}

fs::path KeptFiles::path_of(const Sha256& sha256) const {
    return cache_.folder() / "files" / sha256.hex();
}

} // namespace lockstep::fetch
