#include "resolver/candidates/locked_choice.hpp"

#include "base/url.hpp"
#include "resolver/candidates/source_candidates.hpp"

#include <algorithm>

namespace lockstep::resolver {

bool LockedChoice::is_file_of(const Candidate& candidate) const {
    return pin_ != nullptr && candidate.is_distribution() && candidate.file != nullptr &&
           pin_->file() != nullptr && pin_->file()->name == candidate.file->filename &&
           pin_->source == without_credentials(candidate.source);
}

bool LockedChoice::is_release(const pypi::Version& release) const {
    const auto pinned = pin_ != nullptr ? pin_->version.pep440() : std::nullopt;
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
           (std::tie(before.facts, before.python, before.sources.indexes,
                     before.sources.find_links) ==
                std::tie(now.facts, now.python, now.sources.indexes, now.sources.find_links) &&
            !is_from_source(pin_->name, before));
}

bool LockedChoice::keeps_stand_in(const Candidate& candidate) const {
    const LockedPackage* pin = rules_.conda_pin(candidate.stand_in->name);
    if (pin == nullptr || project_version(*pin->version.conda()) != candidate.version) {
        return false;
    }
    const TargetSpec& before = rules_.request().previous->spec;
    const TargetSpec& now = rules_.spec();
    const auto remains = [&](const conda::MatchSpec& request) {
        return std::any_of(now.requests.conda.begin(), now.requests.conda.end(),
                           [&](const auto& other) { return other.name == request.name; });
    };
    return before.sources.indexes == now.sources.indexes &&
           before.sources.find_links == now.sources.find_links &&
           before.policy.torch_backend == now.policy.torch_backend &&
           std::all_of(before.requests.conda.begin(), before.requests.conda.end(), remains);
}

} // namespace lockstep::resolver
