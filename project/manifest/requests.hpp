#pragma once

#include "project/manifest/change.hpp"

namespace lockstep {

struct RequestOptions {
    std::vector<std::string> requests; ///< as typed
    bool conda = false;
    bool editable = false; ///< only for `add`
    bool no_lock = false;
    bool no_sync = false;
};

ChangeOutcome add_packages(const RequestOptions& options, Session& session);
ChangeOutcome remove_packages(const RequestOptions& options, const Session& session);

struct InitOptions : RequestOptions {
    std::string python;
};

struct InitOutcome {
    ChangeOutcome change;
    bool has_packages = false;           ///< some were asked for or imported
    std::vector<std::string> importable; ///< other tools' files, about which nobody was asked
};

/// Lets the user choose which of other tools' files to import. Gives nothing if nobody can be
/// asked.
using ImportQuestion =
    std::function<std::optional<std::vector<std::string>>(const std::vector<std::string>&)>;

/// The files that an answer to that question means: yes, no, or numbers from 1 with spaces between.
/// Nothing for an answer that is not understood.
std::optional<std::vector<std::string>> files_meant(const std::string& answer,
                                                    const std::vector<std::string>& files);

/// `lockstep init`: starts a project in the current folder.
InitOutcome init_project(const InitOptions& options, const ImportQuestion& ask, Session& session);

} // namespace lockstep
