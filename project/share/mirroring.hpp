#pragma once

#include "deploy/mirror/mirror.hpp"
#include "project/session.hpp"

namespace lockstep {

struct MirrorRequest {
    std::string folder;
    std::optional<std::string> url; ///< where others will find the folder
    bool frozen = false;
};

/// The commands with which other tools install one target from a mirror.
struct MirrorCommands {
    std::string target;
    std::optional<std::string> conda;
    std::optional<std::string> pip;
    std::vector<std::string> unlisted; ///< source packages that an index cannot list
};

struct MirrorOutcome : deploy::MirrorSummary {
    fs::path folder;
    std::vector<std::string> targets;
    std::string index;                            ///< its address
    std::map<std::string, std::string> addresses; ///< of each source
    std::vector<std::string> lockstep_lines;      ///< that make lockstep use the mirror
    std::vector<MirrorCommands> commands;
};

MirrorOutcome mirror_project(const MirrorRequest& request, const Session& session);

} // namespace lockstep
