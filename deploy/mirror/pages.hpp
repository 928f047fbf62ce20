#pragma once

#include "deploy/mirror/catalog.hpp"

#include <set>

namespace lockstep::deploy {

/// An index's HTML, or a channel's repodata.
struct MirrorPage {
    std::string path;
    std::string bytes;
};

/// The folders that have a page because of this file.
std::vector<std::string> folders_listing(const std::string& path, const CatalogEntry& entry);

/// Every page. Each of `folders` has one even if it lists nothing.
std::vector<MirrorPage> render_pages(const MirrorCatalog& catalog,
                                     const std::set<std::string>& folders);

} // namespace lockstep::deploy
