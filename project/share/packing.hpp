#pragma once

#include "deploy/fetching.hpp"
#include "deploy/pack/pack.hpp"
#include "project/environment/choice.hpp"

namespace lockstep {

// Both take the session's targets or, if it names none, all that can be installed.

struct FetchOutcome : deploy::FetchSummary {
    std::vector<std::string> targets;
};

/// `lockstep fetch`: brings all that the targets need into the cache.
FetchOutcome fetch_into_cache(LockTrust trust, deploy::Archives archives, const Session& session);

struct PackOptions {
    fs::path out;
    bool with_program = false;
    LockTrust trust;
    GroupChoice groups = GroupChoice::only_when_asked();
};

struct PackOutcome : deploy::PackSummary {
    std::vector<std::string> targets;
};

PackOutcome pack_project(const PackOptions& options, const Session& session);

} // namespace lockstep
