#include "fetch/config/files.hpp"

#include "base/io/text_file.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"

#include <unistd.h>

#include <fmt/format.h>

namespace lockstep::fetch {

fs::path under(const Variables& variables, std::string_view name, std::string_view rest) {
    const auto folder = variable(variables, name);
    return folder.empty() ? fs::path() : fs::path(folder) / rest;
}

fs::path user_file(const Variables& variables, std::string_view rest) {
    const auto path = under(variables, "XDG_CONFIG_HOME", rest);
    return path.is_absolute() ? path : under(variables, "HOME", fmt::format(".config/{}", rest));
}

std::vector<fs::path> system_files(const Variables& variables, std::string_view rest,
                                   const fs::path& in_etc) {
    const auto listed = variable(variables, "XDG_CONFIG_DIRS");
    std::vector<fs::path> paths;
    for (const auto folder : split(listed.empty() ? "/etc/xdg" : std::string_view(listed), ':')) {
        if (folder.starts_with('/')) {
            paths.push_back(fs::path(folder) / rest);
        }
    }
    paths.push_back(in_etc);
    return paths;
}

std::optional<std::string> read_configuration(const fs::path& path) {
    if (!leads_to_file(path) || ::access(path.c_str(), R_OK) != 0) {
        return std::nullopt;
    }
    return decode_unchecked(read_text_file(path));
}

std::string origin_of(const fs::path& path) {
    return fmt::format("`{}`", path.string());
}

Error invalid_file(const fs::path& path, std::size_t line, const std::string& cause) {
    return {ErrorCode::invalid_input,
            fmt::format("invalid configuration in `{}`, line {}", path.string(), line),
            {cause},
            "mend the file, or pass `--no-config` to ignore all configuration"};
}

} // namespace lockstep::fetch
