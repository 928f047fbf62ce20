#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

namespace lockstep {

/// A file or folder of other projects' test data, which lies in `shared/data` beside the checkout.
/// Nothing where it is absent; the test should then skip.
std::optional<std::filesystem::path> shared_data(std::string_view relative);

} // namespace lockstep
