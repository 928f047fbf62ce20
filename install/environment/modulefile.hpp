#pragma once

#include "install/tree/activation.hpp"

namespace lockstep {

/// A modulefile in Tcl, which Lmod and Environment Modules both read, that activates whichever
/// generation `prefix` then holds. Others may load it, so it takes no value from the `user`'s
/// variables: `[variables]` is expanded when it is loaded. Throws as activation_changes does.
std::string modulefile(const ActivationRequest& request, const fs::path& prefix,
                       const Variables& user, Reporter& reporter);

} // namespace lockstep
