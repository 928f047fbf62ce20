#include "fetch/config/folders.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "fetch/config/configuration.hpp"
#include "fetch/config/files.hpp"

#include <fmt/format.h>

namespace lockstep {

fs::path expanded_folder(std::string_view written, const fs::path& base, Variables variables) {
    std::string text(written);
    if (text == "~" || text.starts_with("~/")) {
        text = "${HOME}" + text.substr(1);
    }
    const std::size_t dollar = replace_all(text, "${", "").find('$');
    if (text.starts_with('~') || dollar != std::string::npos) {
        throw Error(ErrorCode::invalid_input, fmt::format("`{}` cannot be expanded", written), {},
                    "write a variable as `${NAME}`, and your own home folder as `~/`");
    }
    std::erase_if(variables, [](const auto& each) { return each.second.empty(); });
    const fs::path folder =
        fs::absolute(base / expand_variables(text, variables)).lexically_normal();
    return folder.has_filename() ? folder : folder.parent_path();
}

namespace {

std::vector<fs::path> configured_folders(const char* name, std::string_view key, bool is_list,
                                         const Variables& variables, bool no_config) {
    fetch::WrittenFolders written;
    if (const std::string value = variable(variables, name); value.empty()) {
        written = fetch::written_folders(key, is_list, variables, no_config).value_or(written);
    } else if (is_list) {
        const auto parts = split(value, ':');
        written.texts.assign(parts.begin(), parts.end());
        std::erase(written.texts, "");
    } else {
        written.texts = {value};
    }
    std::vector<fs::path> folders;
    try {
        for (const std::string& text : written.texts) {
            folders.push_back(expanded_folder(text, written.file.parent_path(), variables));
        }
    } catch (const Error& error) {
        throw error.within(written.file.empty() ? fmt::format("cannot use `{}`", name)
                                                : fmt::format("cannot use `{}` in {}", key,
                                                              fetch::origin_of(written.file)));
    }
    return folders;
}

} // namespace

std::optional<ConfiguredText> configured_text(const char* name, std::string_view key,
                                              const Variables& variables, bool no_config) {
    if (const std::string value = variable(variables, name); !value.empty()) {
        return ConfiguredText{value, fmt::format("`{}`", name)};
    }
    const auto written = fetch::written_folders(key, false, variables, no_config);
    if (!written) {
        return std::nullopt;
    }
    return ConfiguredText{written->texts.front(),
                          fmt::format("`{}` in {}", key, fetch::origin_of(written->file))};
}

std::optional<fs::path> configured_envs_dir(const Variables& variables, bool no_config) {
    const auto folders =
        configured_folders("LOCKSTEP_ENVS_DIR", "envs-dir", false, variables, no_config);
    return folders.empty() ? std::nullopt : std::optional(folders.front());
}

std::vector<fs::path> configured_shared_caches(const Variables& variables, bool no_config) {
    return configured_folders("LOCKSTEP_SHARED_CACHES", "shared-caches", true, variables,
                              no_config);
}

} // namespace lockstep
