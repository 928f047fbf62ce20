#pragma once

// An editable git source is installed from a checkout in the project. Each commit has its own,
// which is the user's from the moment that it exists: lockstep neither updates nor removes it.

#include "install/build/local_folder.hpp"
#include "install/store/supply.hpp"

namespace lockstep {

/// Whether the package is a git source with `editable = true`.
bool has_checkout(const LockedTarget& target, const LockedPackage& package);

/// Where that package's checkout lies, or will lie.
fs::path checkout_folder(const LockedPackage& package, const Locate& locate);
fs::path checkout_folder(const LockedPackage& package, PackageSources& sources);

/// Changes whenever the checkout would give another editable wheel, and when it comes or goes.
std::string checkout_state(const fs::path& folder);

/// Makes those checkouts of the section that do not exist. Gives whether there were any.
bool check_out_editables(const LockedTarget& target, const PackageSupply& supply);

/// For what takes the locked commits elsewhere: throws Error if a checkout differs from its commit.
void require_unedited_checkouts(const LockedTarget& target, const PackageSupply& supply);

/// The command after which the package comes from its checkout as from any local folder.
std::string checkout_adoption(const LockedPackage& package, const fs::path& folder);

} // namespace lockstep
