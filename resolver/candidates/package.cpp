#include "resolver/candidates/package.hpp"

#include <algorithm>
#include <utility>

namespace lockstep::resolver {

bool Dependency::allows(std::size_t position) const {
    return std::binary_search(matches.begin(), matches.end(), position);
}

bool Dependency::overlaps(const Dependency& other) const {
    if (matches.size() > other.matches.size()) {
        return other.overlaps(*this);
    }
    return std::ranges::any_of(matches, [&](std::size_t at) { return other.allows(at); });
}

bool Candidate::is_ready() const {
    return loaded && loaded_extras == package->extras.size();
}

bool Candidate::needs_wheel_metadata() const {
    return file != nullptr && !is_source() && (is_wheel() || !package->extras.empty());
}

bool Candidate::is_cheap_to_load() const {
    return !is_source() && (!needs_wheel_metadata() || index->has_cheap_metadata(*file));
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
