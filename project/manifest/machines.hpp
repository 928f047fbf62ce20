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

/// Throws Error if a new target with these facts would lack a GPU that was meant: one that its name
/// speaks of, or one of the host's that cannot be used, unless the name speaks of the CPU. `name`
/// is what the user gave to `option`, or "".
void reject_lost_gpu(const HostProbe& host, const TargetFacts& facts, const std::string& name,
                     std::string_view option);

struct AddedMachine {
    TargetFacts facts;
    bool changed = false;
    std::vector<Diagnostic> warnings;
};

/// `lockstep probe --add`: adds the machine to the manifest as a target, and does not lock.
AddedMachine add_machine(const std::string& name, const std::optional<std::string>& host_file,
                         const Session& session);

} // namespace lockstep
