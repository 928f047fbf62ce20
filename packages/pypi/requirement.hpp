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

/// Escapes each `${` in the addresses of what a package requires. Otherwise a package could have
/// any variable of the user's sent to a server of its choice.
void disarm_variables(std::vector<Requirement>& requirements);

} // namespace lockstep::pypi
