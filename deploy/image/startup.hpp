#pragma once

#include "install/environment/activation.hpp"
#include "install/plan/file_plan.hpp"

namespace lockstep::deploy {

/// At the top of an image's environment: activates it, then becomes the program it is given.
constexpr const char* image_launcher_name = ".lockstep-run";
/// Apptainer sources this for `exec`, `run` and `shell`, after the configuration's variables.
constexpr const char* apptainer_hook_path = ".singularity.d/env/80-lockstep.sh";

/// What `lockstep run` does to a program's variables, for an image that holds no lockstep.
class ImageStartup {
public:
    ImageStartup(const LockedTarget& target, const FilePlan& plan);

    /// Whether packages have activation scripts, whose effect no fixed variables can stand for.
    bool has_scripts() const { return !scripts_.empty(); }
    /// All but the scripts' effect, given the base image's variables.
    Variables variables(Variables base) const;
    /// The text of `image_launcher_name`. It needs only `/bin/sh`, and prefers bash for scripts.
    std::string launcher() const;
    /// The text of `apptainer_hook_path`.
    std::string apptainer_hook() const;

private:
    std::string prefix_;
    VariableChanges early_; ///< before the scripts, without PATH
    std::vector<std::string> scripts_;
    VariableChanges late_;
};

} // namespace lockstep::deploy
