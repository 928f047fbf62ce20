#include "resolver/interface/alignment.hpp"

namespace lockstep {

Subject Subject::of(const LockedPackage& package) {
    return package.project() != nullptr ? Subject{Ecosystem::pypi, *package.project()}
                                        : Subject{Ecosystem::conda, package.name};
}

PackageVersion Subject::release(const PackageVersion& version) const {
    const auto read = ecosystem == Ecosystem::pypi ? version.pep440() : std::nullopt;
    return read ? PackageVersion(read->without_local()) : version;
}

bool Wish::allows(const PackageVersion& other) const {
    const std::weak_ordering order = other.compare(release);
    if (relation == Relation::same) {
        return std::is_eq(order);
    }
    return std::is_gt(order) == (relation == Relation::above);
}

} // namespace lockstep
