#pragma once

#include "install/plan/file_plan.hpp"
#include "install/tree/activation.hpp"

namespace lockstep::deploy {

/// At the top of an image's environment: activates it, then becomes the program it is given.
constexpr const char* image_launcher_name = ".lockstep-run";
/// Apptainer sources this for `exec`, `run` and `shell`, after the configuration's variables.
constexpr const char* apptainer_hook_path = ".singularity.d/env/80-lockstep.sh";
/// Prints a shell's variables for such a script to evaluate, without those that it cannot set.
constexpr const char* print_variables_code =
    "unset PWD OLDPWD SHLVL _ APPTAINER_NAME APPTAINER_CONTAINER APPTAINER_INSTANCE; export -p";

/// What `lockstep run` does to a program's variables, for an image that holds no lockstep.
class ImageStartup {
public:
    ImageStartup(const LockedTarget& target, const FilePlan& plan);

    /// Whether `variables` is not all of it, as when packages have activation scripts.
    bool needs_launcher() const;
    /// Those for the image's configuration, given the base image's.
    Variables variables(Variables base) const;
    /// The text of `image_launcher_name`. It needs only `/bin/sh`, and prefers bash for scripts.
    std::string launcher() const;
    /// The text of `apptainer_hook_path`.
    std::string apptainer_hook() const;

private:
    VariableChanges fixed_changes() const;
    /// Whether some values are known only once the container starts.
    bool depends_on_start() const;

    std::string prefix_;
    VariableChanges early_; ///< before the scripts, without PATH
    std::vector<std::string> scripts_;
    VariableChanges late_;   ///< those of `[variables]` that name no other variable
    std::string expansions_; ///< shell code that sets the rest of them
    VariableChanges pins_;
    std::string host_variables_; ///< see `apptainer_host_variables`
};

/// Apptainer hides the host's variables and those of `--env` while it reads an image's scripts.
/// This is code for such a script that brings back the ones that `[variables]` needs, or "".
std::string apptainer_host_variables(const LockedTarget& target);

/// Apptainer puts a configuration's variables into a script, where the shell would expand or
/// stumble over a value for which this is false. Such values are left to the launcher and the hook.
bool survives_apptainer(std::string_view value);

} // namespace lockstep::deploy
