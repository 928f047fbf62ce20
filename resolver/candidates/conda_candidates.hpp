#pragma once

#include "resolver/candidates/package.hpp"
#include "resolver/candidates/rules.hpp"

namespace lockstep::resolver {

/// Fills a conda package from the first channel that has its name, best first: the preference, then
/// the fewest features, the newest version and the highest build number.
void list_conda_builds(Package& package, const Rules& rules);

/// Fills a package from records that no channel holds.
void list_virtual(Package& package, std::span<const conda::Record> records);

/// Corrects a dependency such as `lab::lib` if its package is listed from another channel.
void heed_named_channel(Dependency& dependency, const Rules& rules);

/// The builds that tie with this one on features and version, itself included.
Positions variants_of(const Candidate& candidate);
/// Whether each build is among the other's variants.
bool are_variants(const Candidate& one, const Candidate& other);

/// Orders tied builds, once they are loaded, by what their dependencies can reach.
void rank_variants(Package& package, const Positions& variants, const Rules& rules);

} // namespace lockstep::resolver
