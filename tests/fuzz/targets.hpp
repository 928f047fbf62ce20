#pragma once

#include "base/error.hpp"

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::fuzz {

struct Target {
    std::string_view name;
    /// May refuse its input with an Error. Any other exception is a finding.
    void (*run)(std::string_view input);
    /// Inputs that `run` accepts.
    std::vector<std::string> seeds;
};

std::vector<Target> all_targets();

std::vector<Target> archive_targets();
std::vector<Target> document_targets();
std::vector<Target> image_targets();
std::vector<Target> job_targets();
std::vector<Target> language_targets();
std::vector<Target> mirror_targets();
std::vector<Target> other_lock_targets();
std::vector<Target> pack_targets();
std::vector<Target> reply_targets();
std::vector<Target> source_metadata_targets();
std::vector<Target> source_package_targets();
std::vector<Target> spec_targets();

/// Reports a finding unless the property holds.
void require(bool holds, std::string_view property);

/// Reports a finding unless `written` is parsed, and then written the same way again.
template <typename Rewrite>
void require_stable(const std::string& written, const Rewrite& rewrite) {
    try {
        require(rewrite(written) == written, "the normal form is stable");
    } catch (const Error& error) {
        throw std::logic_error(std::string("the normal form is refused: ") + error.what());
    }
}

} // namespace lockstep::fuzz
