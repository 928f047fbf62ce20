#pragma once

#include "interop/export/export.hpp"
#include "project/session.hpp"

#include <span>

namespace lockstep {

enum class ExportFormat { pylock, requirements, conda_explicit, conda_lock, environment };

struct ExportRequest {
    ExportFormat format = ExportFormat::pylock;
    std::span<const LockedTarget> sections; ///< one, or for conda-lock one for each platform
    fs::path project_dir;
    fs::path folder; ///< that the export will lie in, where its relative paths start
    bool mirror_addresses = false;
    bool hashes = true;
};

/// Finds the addresses that the format needs, and writes it. Never guesses an address: a mirrored
/// index is asked itself where no rule gives its own address of a file.
interop::Export export_sections(const ExportRequest& request, const Session& session);

} // namespace lockstep
