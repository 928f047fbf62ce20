#include "resolver/candidates/locked_choice.hpp"

#include "base/url.hpp"
#include "resolver/candidates/source_candidates.hpp"

#include <algorithm>

namespace lockstep::resolver {

bool LockedChoice::is_file_of(const Candidate& candidate) const {
    return pin_ != nullptr && candidate.is_distribution() && candidate.file != nullptr &&
           pin_->file == candidate.file->filename &&
           pin_->source == without_credentials(candidate.source);
}

bool LockedChoice::is_release(const pypi::Version& release) const {
    const auto pinned =
        pin_ != nullptr ? pypi::Version::try_parse_lenient(pin_->version) : std::nullopt;
    return pinned && std::is_eq(pinned->compare_public(release));
}

bool LockedChoice::keeps(const Candidate& candidate) const {
    if (candidate.stand_in != nullptr) {
        return keeps_stand_in(candidate);
    }
    return is_file_of(candidate) && (candidate.is_wheel() || keeps_sdist());
}

bool LockedChoice::keeps_sdist() const {
    const TargetSpec& before = rules_.request().previous->spec;
    const TargetSpec& now = rules_.spec();
    return is_from_source(pin_->name, now) ||
           (std::tie(before.facts, before.python, before.indexes, before.find_links) ==
                std::tie(now.facts, now.python, now.indexes, now.find_links) &&
            !is_from_source(pin_->name, before));
}

bool LockedChoice::keeps_stand_in(const Candidate& candidate) const {
    const LockedPackage* pin = rules_.conda_pin(candidate.stand_in->name);
    if (pin == nullptr ||
        project_version(conda::Version::parse(pin->version)) != candidate.version) {
        return false;
    }
    const TargetSpec& before = rules_.request().previous->spec;
    const TargetSpec& now = rules_.spec();
    const auto remains = [&](const conda::MatchSpec& request) {
        return std::any_of(now.conda.begin(), now.conda.end(),
                           [&](const auto& other) { return other.name == request.name; });
    };
    return before.indexes == now.indexes && before.find_links == now.find_links &&
           before.torch_backend == now.torch_backend &&
           std::all_of(before.conda.begin(), before.conda.end(), remains);
}

} // namespace lockstep::resolver
