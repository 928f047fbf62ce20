#pragma once

#include "platforms/probe/host.hpp"
#include "project/project.hpp"
#include "project/session.hpp"

namespace lockstep {

/// The name of a new project's target for this machine: `--target`, else `cpu` or `gpu`.
std::string first_target_name(const Session& session, const TargetFacts& facts);

/// The targets of a manifest that an import makes.
class FirstTargets {
public:
    /// A target for each platform of the `machines` that the files are made for, and two where they
    /// are with and without CUDA. Without any, or on its platform, this machine comes first. With
    /// `--target` there is only the first.
    FirstTargets(const Session& session, const std::vector<TargetFacts>& machines);

    /// Gives CUDA to a target and tells its name, which may change. Gives "" and does nothing if
    /// the user or the files mean it to have none.
    std::string give_cuda(const std::string& name, Level level);
    /// Throws Error if this machine's GPU would be lost; see `reject_lost_gpu`.
    void check_host() const;
    std::string manifest(const Project& project, const std::string& python) const;

private:
    struct Target {
        std::string name;
        TargetFacts facts;
    };

    bool has_gpu_on(Platform platform) const;

    const Session& session_;
    HostProbe probe_;
    TargetFacts host_;
    std::vector<Target> targets_;
};

} // namespace lockstep
