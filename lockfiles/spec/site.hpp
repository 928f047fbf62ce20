#pragma once

// `modules` and `provided`: the software that a target takes from the machine that it runs on.

#include "base/document/fields.hpp"
#include "lockfiles/spec/target_spec.hpp"
#include "packages/conda/record.hpp"

namespace lockstep {

Field<SiteSoftware> modules_field();
/// Each entry is `NAME VERSION [BUILD] [LIBRARY...]`.
Field<SiteSoftware> provided_field();

/// Such as "mpich 4.1".
std::string provided_title(const ProvidedPackage& package);
/// The entry for a conda name, or null.
const ProvidedPackage* find_provided(const TargetSpec& spec, std::string_view name);

/// The records that no channel holds and every solve has: the virtual packages, and the site's.
std::vector<conda::Record> given_records(const TargetSpec& spec);

/// Why a build cannot be installed beside the site's packages, or "". A second MPI would leave the
/// site's unused.
std::string object_by_site(const TargetSpec& spec, const conda::Record& record);

/// Throws Error if the target has modules or provided packages, which `product` cannot hold.
/// `instead` is a way that keeps them.
void reject_site_software(const TargetSpec& spec, std::string_view product,
                          std::string_view instead);

} // namespace lockstep
