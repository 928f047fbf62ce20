#include "project/environment/quick_check.hpp"

#include "base/os/heap.hpp"
#include "base/os/worker_results.hpp"

namespace lockstep {

void EarlyQuickCheck::begin(const Prefix& prefix) {
    try {
        if (const auto generation = prefix.current()) {
            folder_ = prefix.folder(*generation);
            changes_ = submit_for_result(worker_, [this] {
                prefer_huge_pages();
                return quick_check_generation(folder_, bytecode_);
            });
        }
    } catch (const std::runtime_error&) { // NOLINT(bugprone-empty-catch): the sync does without
    }
}

DirectoryChanges EarlyQuickCheck::changes_in(const fs::path& folder) {
    return changes_.valid() && folder == folder_ ? changes_.get()
                                                 : quick_check_generation(folder, bytecode_);
}

} // namespace lockstep
