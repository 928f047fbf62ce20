#include "project/early_glance.hpp"

#include "base/heap.hpp"
#include "base/worker_results.hpp"

namespace lockstep {

void EarlyGlance::begin(const Prefix& prefix) {
    try {
        if (const auto generation = prefix.current()) {
            folder_ = prefix.folder(*generation);
            changes_ = submit_for_result(worker_, [this] {
                prefer_huge_pages();
                return glance_at_generation(folder_, bytecode_);
            });
        }
    } catch (const std::runtime_error&) { // NOLINT(bugprone-empty-catch): the sync does without
    }
}

OutlineChanges EarlyGlance::at(const fs::path& folder) {
    return changes_.valid() && folder == folder_ ? changes_.get()
                                                 : glance_at_generation(folder, bytecode_);
}

} // namespace lockstep
