#pragma once

#include "base/io/sha256.hpp"
#include "base/json.hpp"
#include "base/timestamp.hpp"

#include <map>

namespace lockstep::deploy {

// A file lies at one of these paths, which are part of the format:
//
//   indexes/SOURCE/PROJECT/FILE    conda/CHANNEL/SUBDIR/FILE    links/SOURCE/FILE
//   files/HASH/FILE                git/FILE

/// What the pages say of one file.
struct CatalogEntry {
    Sha256 sha256;
    std::uint64_t size = 0;
    std::string project; ///< empty unless an index can list it
    std::string requires_python;
    std::optional<Timestamp> upload_time;
    std::optional<std::string> yanked;
    std::optional<Sha256> metadata_sha256; ///< of `FILE.metadata`, if there is one
    Json record;                           ///< a conda package's repodata
};

/// Every file of a mirror, by its path. All pages are made from this.
using MirrorCatalog = std::map<std::string, CatalogEntry>;

inline constexpr std::string_view catalog_name = "lockstep-mirror.json";

/// Whether a package may have this path: one of the forms above, and no page's.
bool is_package_path(std::string_view path);

std::string render_catalog(const MirrorCatalog& catalog);
/// Throws Error for one that is invalid or of a newer version.
MirrorCatalog parse_catalog(std::string_view text);

} // namespace lockstep::deploy
