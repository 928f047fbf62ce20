#include "tests/support/shared_data.hpp"

namespace lockstep {

std::optional<std::filesystem::path> shared_data(std::string_view relative) {
    // Build folders lie at any depth in the checkout, so every folder above the program is tried.
    auto folder = std::filesystem::read_symlink("/proc/self/exe");
    while (folder.has_relative_path()) {
        folder = folder.parent_path();
        auto candidate = folder / "shared" / "data" / relative;
        if (std::error_code ignored; std::filesystem::exists(candidate, ignored)) {
            return candidate;
        }
    }
    return std::nullopt;
}

} // namespace lockstep
