#pragma once

#include "install/store/supply.hpp"

namespace lockstep {

/// Brings locked files into the store, unpacked, fetching those that it lacks or holds damaged.
/// Offline, throws one Error that lists all that are missing, and names `target` unless it is "".
/// The result is in the order of `packages`.
SuppliedPackages store_packages(const std::vector<const LockedPackage*>& packages,
                                const std::string& target, const PackageSupply& supply);

} // namespace lockstep
