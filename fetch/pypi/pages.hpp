#pragma once

#include "fetch/pypi/packed_files.hpp"
#include "fetch/services.hpp"

namespace lockstep::fetch {

/// The files that a page or a folder lists, sorted by name, each name once.
struct Listing {
    std::vector<pypi::IndexFile> files;
    bool exists = true;
    bool is_current = true; ///< otherwise it is from the cache, unconfirmed

    const pypi::IndexFile* find(const std::string& filename) const;
};

/// A listing in the cache's form, which takes a third of the memory.
struct PackedListing {
    std::string files;
    bool exists = true;
    bool is_current = true;
    std::string page_url{}; ///< has the secrets that the links in `files` lack

    /// With `tags`, as WheelIndex::fitting_files.
    Listing unpack(const pypi::TagPriority* tags = nullptr) const;
};

/// Reads a page in JSON or HTML. A status in `absent` gives a listing that does not exist.
PackedListing read_page(const Services& services, const std::string& url, std::vector<int> absent,
                        MaxAge max_age);
/// Whether `read_page` can answer without a request.
bool is_page_fresh(const Services& services, const std::string& url,
                   const std::vector<int>& absent);

/// Reads a local page, a folder's `index.json` or `index.html` if `prefers_page`, or else the
/// folder's files.
Listing read_local_listing(const fs::path& path, bool prefers_page);

/// Sorts, and keeps the first of each name.
void put_in_order(std::vector<pypi::IndexFile>& files);

} // namespace lockstep::fetch
