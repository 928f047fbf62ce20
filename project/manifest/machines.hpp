#pragma once

#include "platforms/probe/host_report.hpp"
#include "project/session.hpp"

namespace lockstep {

// In each, `host_file` is the output of `probe --json` that stands in for this machine, if any.

struct MachineReport {
    HostReport host;
    std::string target; ///< the one of the surrounding project that fits; may be empty
    /// Its name and why it fits, or why none does.
    std::vector<std::string> fit;
    std::vector<Diagnostic> hazards;
};

/// `lockstep probe`, which works whatever state the project is in.
MachineReport describe_machine(const std::optional<std::string>& host_file, const Session& session);

struct AddedMachine {
    TargetFacts facts;
    bool changed = false;
    std::vector<Diagnostic> warnings;
};

/// `lockstep probe --add`: adds the machine to the manifest as a target, and does not lock.
AddedMachine add_machine(const std::string& name, const std::optional<std::string>& host_file,
                         const Session& session);

} // namespace lockstep
