#include "base/os/drafts.hpp"

#include "base/io/listing.hpp"
#include "base/os/process_mark.hpp"

namespace lockstep {

fs::path new_draft_in(const fs::path& folder) {
    sweep_drafts(folder);
    return folder / (std::string(draft_name_start) + own_process_mark() + '+' + unique_suffix());
}

void sweep_drafts(const fs::path& folder) {
    for (const std::string& name : names_in(folder)) {
        if (name.starts_with(draft_name_start) &&
            liveness_of(name.substr(draft_name_start.size())) == Liveness::dead) {
            try_remove_tree(folder / name);
        }
    }
}

} // namespace lockstep
