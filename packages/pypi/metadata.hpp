#pragma once

#include "packages/pypi/requirement.hpp"

namespace lockstep::pypi {

/// What resolving needs of a METADATA or PKG-INFO file.
struct Metadata {
    std::string metadata_version;
    std::string name; ///< normalised
    Version version;
    SpecifierSet requires_python;
    std::vector<Requirement> requires_dist;
    std::vector<std::string> provides_extra; ///< normalised and sorted
    std::vector<std::string> dynamic;        ///< lowercase field names (PEP 643)

    /// Throws Error with the code `invalid_source`.
    static Metadata parse(std::string_view text);
};

} // namespace lockstep::pypi
