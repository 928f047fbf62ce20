#pragma once

#include "resolver/explain/trials.hpp"

namespace lockstep::resolver {

// Changes to the manifest's requests, each as a clause that starts with a verb. Every change was
// tried: with it, all the requests fit, and not only those in conflict.

/// A request's text, without the login in its URL.
std::string shown_text(const Dependency& dependency);

/// The clause that changes the manifest's `python`.
std::string setting_python(const std::string& version);

/// Changes to one of the requests in conflict, of which any will do, the mildest first. If
/// `may_remove`, a request is removed where no other version or build of it helps.
std::vector<std::string> single_changes(Trials& trials, const Places& in_conflict, bool may_remove);

/// Changes that are all needed, for a manifest with several conflicts. Empty if none were found.
std::vector<std::string> joint_changes(Trials& trials, const Places& in_conflict);

} // namespace lockstep::resolver
