#include "tests/fuzz/targets.hpp"

namespace lockstep::fuzz {

std::vector<Target> all_targets() {
    std::vector<Target> targets;
    for (const auto& group :
         {archive_targets(), document_targets(), image_targets(), job_targets(), language_targets(),
          mirror_targets(), other_lock_targets(), pack_targets(), reply_targets(),
          source_metadata_targets(), source_package_targets(), spec_targets()}) {
        targets.insert(targets.end(), group.begin(), group.end());
    }
    return targets;
}

void require(bool holds, std::string_view property) {
    if (!holds) {
        throw std::logic_error("it is not so that " + std::string(property));
    }
}

} // namespace lockstep::fuzz
