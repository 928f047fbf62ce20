#include "base/io/listing.hpp"

#include <algorithm>
#include <dirent.h>
#include <memory>

namespace lockstep {

std::optional<std::vector<std::string>> try_names_in(const std::filesystem::path& folder) {
    const auto close = [](DIR* stream) { closedir(stream); };
    const std::unique_ptr<DIR, decltype(close)> stream(opendir(folder.c_str()));
    if (!stream) {
        return std::nullopt;
    }
    std::vector<std::string> names;
    while (const dirent* entry = readdir(stream.get())) {
        if (const std::string_view name = entry->d_name; name != "." && name != "..") {
            names.emplace_back(name);
        }
    }
    std::sort(names.begin(), names.end());
    return names;
}

std::vector<std::string> names_in(const std::filesystem::path& folder) {
    return try_names_in(folder).value_or(std::vector<std::string>());
}

} // namespace lockstep
