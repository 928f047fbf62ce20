#pragma once

#include "interop/export/export.hpp"
#include "lockfiles/lock/selection.hpp"
#include "project/session.hpp"

namespace lockstep {

/// What `--format` can be.
std::vector<std::string> export_format_names();

struct ExportChoice {
    std::string format;              ///< one of export_format_names
    std::optional<std::string> out;  ///< nothing or `-` for no file
    std::optional<std::string> base; ///< the image that a recipe starts from
    bool mirror_addresses = false;
    bool no_hashes = false;
    bool frozen = false;
    GroupChoice groups = GroupChoice::only_when_asked();
};

struct ExportOutcome : interop::Export {
    std::vector<std::string> targets;
    fs::path file; ///< empty if none was asked for
    bool is_recipe = false;
};

ExportOutcome export_project(const ExportChoice& choice, const Session& session);

} // namespace lockstep
