#pragma once

// The unpacked packages of shared caches. A lock has only an archive's hash, so such an entry can
// be checked against nothing but its own listing, and whoever can write that cache is trusted.
// Entries are copied, never linked: a hard link would let either side change the other's files.

#include "install/store/staging.hpp"
#include "install/store/supply.hpp"

namespace lockstep {

/// Copies the package's entry into `staging`, hashing each file on its way, and gives the contents
/// apart from the files. Throws UnusableCopy unless all is as the listing says.
PackageContents copy_shared_entry(const Cache& shared, const LockedPackage& package,
                                  Staging& staging);

// These two are for dry runs. They look at listings and sizes, and hash nothing.
/// Points each package without contents at a whole entry in a shared cache, if there is one.
void peek_at_shared_entries(const Cache& cache, std::vector<StoredPackage>& packages);
/// Whether a shared cache has the package's archive or a whole entry.
bool is_in_shared_cache(const Cache& cache, const LockedPackage& package);

} // namespace lockstep
