#include "project/environment/early_check.hpp"

#include "base/os/file_system.hpp"
#include "base/os/heap.hpp"
#include "install/environment/daily_look.hpp"
#include "install/environment/generation.hpp"

namespace lockstep {

void EarlyQuickCheck::begin(const Prefix& prefix, bool looks_daily) try {
    const auto generation = prefix.current();
    if (!generation || (looks_daily && (was_whole_lately(prefix, *generation) ||
                                        is_shared_file_system(prefix.path())))) {
        return;
    }
    folder_ = prefix.folder(*generation);
    changes_ = submit_for_result(worker_, [this] {
        prefer_huge_pages();
        return quick_check_generation(folder_, bytecode_);
    });
} catch (const std::runtime_error&) { // NOLINT(bugprone-empty-catch): the sync does without
}

DirectoryChanges EarlyQuickCheck::changes_in(const fs::path& folder) {
    return changes_.valid() && folder == folder_ ? changes_.get()
                                                 : quick_check_generation(folder, bytecode_);
}

} // namespace lockstep
