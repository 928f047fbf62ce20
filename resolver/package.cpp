#include "resolver/package.hpp"

#include <algorithm>

namespace lockstep::resolver {

bool Dependency::allows(std::size_t position) const {
    return std::binary_search(matches.begin(), matches.end(), position);
}

bool Candidate::is_ready() const {
    return loaded && loaded_extras == package->extras.size();
}

std::string Candidate::version_text() const {
    if (!has_version) {
        return "(any version)";
    }
    return record != nullptr ? record->version.str() : version.str();
}

} // namespace lockstep::resolver
