#include "deploy/draft.hpp"

#include "base/io/listing.hpp"
#include "base/os/process_mark.hpp"

namespace lockstep::deploy {
namespace {

constexpr std::string_view draft_start = ".lockstep-draft-";

void try_remove_draft(const fs::path& path) noexcept {
    try {
        remove_tree(path);
    } catch (const std::exception&) { // NOLINT(bugprone-empty-catch): the next draft tries again
    }
}

} // namespace

Draft::Draft(const fs::path& folder)
    : path_(folder / (std::string(draft_start) + own_process_mark() + '+' + unique_suffix())) {
    remove_abandoned_drafts(folder);
}

Draft::~Draft() {
    try_remove_draft(path_);
}

void remove_abandoned_drafts(const fs::path& folder) {
    for (const std::string& name : names_in(folder)) {
        if (name.starts_with(draft_start) &&
            liveness_of(name.substr(draft_start.size())) == Liveness::dead) {
            try_remove_draft(folder / name);
        }
    }
}

} // namespace lockstep::deploy
