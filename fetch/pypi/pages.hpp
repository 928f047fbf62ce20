#pragma once

#include "fetch/files/services.hpp"
#include "fetch/pypi/encoded_files.hpp"

namespace lockstep::fetch {

/// The files that a page or a folder lists, sorted by name, each name once.
struct FileList {
    std::vector<pypi::IndexFile> files;
    bool exists = true;
    bool is_current = true; ///< otherwise it is from the cache, unconfirmed

    const pypi::IndexFile* find(const std::string& filename) const;
};

/// A FileList in the cache's form, which takes a third of the memory.
struct CachedPage {
    std::string files;
    bool exists = true;
    bool is_current = true;
    Url page_url{}; ///< has the secrets that the links in `files` lack

    /// With `tags`, as WheelIndex::fitting_files.
    FileList decode(const pypi::TagPriority* tags = nullptr) const;
};

/// Reads a page in JSON or HTML. A status in `absent` gives a page that does not exist. Throws
/// Error for a reply that is not a whole list of files, and with `doubts_forbidden` for a 403 that
/// is not that of object storage.
CachedPage read_page(Services& services, const Url& url, std::vector<int> absent, MaxAge max_age,
                     bool doubts_forbidden = true);
/// Whether `read_page` can answer without a request.
bool is_page_fresh(Services& services, const Url& url, const std::vector<int>& absent);

/// Reads a local page, a folder's `index.json` or `index.html` if `prefers_page`, or else the
/// folder's files. A wheel lists itself.
FileList read_local_files(const fs::path& path, bool prefers_page);

/// Sorts, and keeps the first of each name.
void put_in_order(std::vector<pypi::IndexFile>& files);

} // namespace lockstep::fetch
