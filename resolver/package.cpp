#include "resolver/package.hpp"

#include <algorithm>
#include <utility>

namespace lockstep::resolver {

bool Dependency::allows(std::size_t position) const {
    return std::binary_search(matches.begin(), matches.end(), position);
}

bool Candidate::is_ready() const {
    return loaded && loaded_extras == package->extras.size();
}

bool Candidate::is_cheap_to_load() const {
    const bool needs_file = file != nullptr && (is_wheel() || !package->extras.empty());
    return !is_source() && (!needs_file || index->has_cheap_metadata(*file));
}

const std::vector<Rejection>& Rejections::all() const {
    if (list_) {
        all_ = std::exchange(list_, nullptr)();
    }
    return all_;
}

std::string Candidate::version_text() const {
    if (!has_version) {
        return "(any version)";
    }
    return record != nullptr ? record->version.str() : version.str();
}

} // namespace lockstep::resolver
