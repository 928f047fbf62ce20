#pragma once

#include "packages/ecosystem.hpp"
#include "project/manifest/change.hpp"

namespace lockstep {

struct RequestOptions {
    std::vector<std::string> requests; ///< as typed
    bool conda = false;
    bool editable = false; ///< only for `add`
    std::string group{};   ///< as typed
    bool dev = false;
    bool no_lock = false;
    bool no_sync = false;

    Ecosystem list() const { return conda ? Ecosystem::conda : Ecosystem::pypi; }
    /// The normal name of the group that is to be edited, or "". Throws Error.
    std::string edited_group() const;
};

ChangeOutcome add_packages(const RequestOptions& options, Session& session);
ChangeOutcome remove_packages(const RequestOptions& options, const Session& session);

// What `init` shares with `add`.

/// Throws Error for a `requirements.txt` or a lone version among packages: an index may well have a
/// stranger's package of that name.
void reject_mistaken_requests(const std::vector<std::string>& requests);
/// `requests` with a name in place of each secret, which is adopted. `manifest` is its text.
std::vector<std::string> with_secrets_named(Session& session, const std::string& manifest,
                                            std::vector<std::string> requests);

} // namespace lockstep
