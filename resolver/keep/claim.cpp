#include "resolver/keep/claim.hpp"

#include <algorithm>

namespace lockstep {

Claim Claim::to_release(const LockedPackage& package) {
    return {Subject::of(package), {package.version}};
}

VersionLimit Claim::limit() const {
    const auto covers = [claim = *this](const PackageOffer& offer) {
        return claim.conda_name.empty()
                   ? offer.subject() == claim.subject
                   : offer.ecosystem == Ecosystem::conda && offer.name == claim.conda_name;
    };
    const auto allows = [claim = *this](const PackageOffer& offer) {
        const PackageVersion release = claim.subject.release(offer.version);
        return (claim.conda_name.empty() || offer.build == claim.build) &&
               std::ranges::any_of(claim.versions, [&](const PackageVersion& version) {
                   return std::is_eq(claim.subject.release(version).compare(release));
               });
    };
    return {"not the one that is to be kept", covers, allows};
}

std::vector<const resolver::Holdings::Need*> needs_against(const Claim& claim,
                                                           const resolver::Holdings& holdings) {
    std::vector<const resolver::Holdings::Need*> found;
    const resolver::Holdings::Entry* entry = holdings.find(claim.subject);
    for (std::size_t i = 0; entry != nullptr && i < entry->needs.size(); ++i) {
        const auto is_admitted = [&](const PackageVersion& version) {
            const LockedPackage package{.version = version};
            return entry->needs[i].admits({&package, claim.subject.release(version)});
        };
        if (std::ranges::none_of(claim.versions, is_admitted)) {
            found.push_back(&entry->needs[i]);
        }
    }
    return found;
}

} // namespace lockstep
