#pragma once

#include "install/store/supply.hpp"

namespace lockstep {

/// Brings locked files into the store, unpacked. Those that it lacks or holds damaged come from a
/// shared cache, else from their sources.
/// Offline, throws one Error that lists all that are missing, and names `target` unless it is "".
/// The result is in the order of `packages`.
SuppliedPackages store_packages(const std::vector<const LockedPackage*>& packages,
                                const std::string& target, const PackageSupply& supply);

} // namespace lockstep
