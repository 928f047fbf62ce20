#pragma once

#include "cli/invocation.hpp"
#include "lockfiles/manifest/literal_secrets.hpp"

namespace lockstep::cli {

/// Gives the rest of this command the secrets under their new names, and tells the user which to
/// set for later ones. Must come before the command's first request.
void adopt_secrets(Invocation& invocation, const std::vector<SecretNamer::Named>& secrets);

/// `requests` with a name in place of each secret, which is adopted. `manifest` is its text.
std::vector<std::string> with_secrets_named(Invocation& invocation, const std::string& manifest,
                                            std::vector<std::string> requests);

} // namespace lockstep::cli
