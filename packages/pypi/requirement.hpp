#pragma once

#include "packages/pypi/marker.hpp"
#include "packages/pypi/specifier.hpp"

namespace lockstep::pypi {

/// A PEP 508 requirement.
struct Requirement {
    std::string name;                ///< normalised
    std::vector<std::string> extras; ///< normalised and sorted
    SpecifierSet specifiers;
    std::string url; ///< as written after `@`, or empty
    Marker marker;

    /// Throws Error.
    static Requirement parse(std::string_view text, Strictness strictness = Strictness::strict);

    /// The normal form, the same however the requirement was spaced, ordered or capitalised.
    std::string str() const;
    std::string str_without_marker() const;
};

} // namespace lockstep::pypi
