#pragma once

#include "base/io/files.hpp"
#include "base/os/process.hpp"
#include "base/reporter.hpp"
#include "lockfiles/lock/lock.hpp"

namespace lockstep {

/// Under `run`, the generation whose programs use copies on their nodes.
inline constexpr const char* staged_variable = "LOCKSTEP_STAGED";

struct ActivationRequest {
    const LockedTarget& target;
    fs::path folder;      ///< the generation
    fs::path project_dir; ///< where relative find-links start
};

/// What turns the variables `inherited` into those of a program that uses an environment. Runs the
/// packages' activation scripts and the Poplar SDK's, if there are any, in one shell. Throws Error
/// if this machine cannot keep the target's `numerics`, lacks its SDK, or has not set a name that
/// `[variables]` needs.
VariableChanges activation_changes(const ActivationRequest& request, const Variables& inherited,
                                   Reporter& reporter);

/// All the variables of a program that is to run with this `mode`, whatever the target's own
/// `numerics`. The start-up hook then leaves the pins to the caller, and has no need to start
/// Python again, which would leave an emulator.
Variables variables_in_mode(const ActivationRequest& request, Numerics mode, Variables inherited,
                            Reporter& reporter);

/// Says so if this process may use fewer cores than strict numerics takes threads.
void tell_of_few_cores(unsigned threads, Reporter& reporter);

/// The first step of activation_changes, which reads no file: PATH, and the variables that name the
/// environment and shield its Python.
VariableChanges basic_changes(const ActivationRequest& request, const Variables& inherited);
/// Adds those of one file in `etc/conda/env_vars.d`. Throws Error if it is invalid.
void add_declared_variables(std::string_view json, VariableChanges& changes);

/// Takes the lockstep environment that is active, if any, off PATH.
Variables without_active_environment(Variables variables);

} // namespace lockstep
