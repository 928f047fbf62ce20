#pragma once

#include "lockfiles/manifest/literal_secrets.hpp"
#include "project/environment/sync.hpp"
#include "project/lock/locking.hpp"
#include "project/turn.hpp"

namespace lockstep {

struct ChangeOutcome {
    fs::path manifest;
    bool changed = false;
    std::optional<LockOutcome> lock;
    std::optional<SyncOutcome> sync;
};

/// One edit of a project's manifest. It holds the project's turn for as long as it lives.
class ManifestChange {
public:
    ManifestChange(const Project& project, const Session& session);

    /// The manifest as it was read. Nothing if there is none.
    const std::optional<std::string>& before() const { return before_; }
    /// The same, but throws Error if there is none.
    const std::string& existing() const;

    /// Saves the manifest alone, unless this is a dry run. Throws Error if another program, such as
    /// an editor, has changed it meanwhile.
    void save(const std::string& after) const;

    /// What to tell the user once the manifest is saved.
    struct Wording {
        std::string done;                           ///< "Added"
        std::string would_do;                       ///< "add"
        std::string what;                           ///< follows either
        std::string kept = "asks for that already"; ///< why the manifest stays as it was
    };
    /// Locks the new manifest if `locks`, then saves both files or neither.
    ChangeOutcome commit(const std::string& after, const Wording& wording, bool locks) const;

    /// After a commit that locked, brings this machine's environment up to date, if it has one.
    std::optional<SyncOutcome> sync() const;

private:
    void expect_unchanged(const std::optional<std::string>& bytes) const;
    void take_back(const std::string& after, fs::file_time_type time) const;
    LockOutcome solve(const Manifest& manifest) const;

    const Project& project_;
    const Session& session_;
    ProjectTurn turn_;
    std::optional<std::string> before_;
};

/// The manifest's spelling of `--target`, or "". `LOCKSTEP_TARGET` does not count: it is set for a
/// whole shell, and must not quietly narrow an edit.
std::string edited_target(const Project& project, const Session& session);

/// Gives the rest of this command the secrets under their new names, and tells the user which to
/// set for later ones. Must come before the command's first request.
void adopt_secrets(const std::vector<SecretNamer::Named>& secrets, Session& session);

} // namespace lockstep
