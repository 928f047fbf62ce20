#include "cli/frame/project_option.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"

#include <algorithm>
#include <unistd.h>

#include <fmt/format.h>

namespace lockstep::cli {

NamedFolder::NamedFolder(const fs::path& folder, bool may_make) {
    if (folder.empty() || fs::is_directory(folder)) {
        return;
    }
    if (fs::exists(folder)) {
        const fs::path parent = folder.has_parent_path() ? folder.parent_path() : ".";
        throw Error(ErrorCode::usage,
                    fmt::format("`--project` takes a folder, and `{}` is a file", folder.string()),
                    {}, fmt::format("pass `--project {}`", shell_quote(parent.string())));
    }
    if (!may_make) {
        throw Error(
            ErrorCode::not_found, fmt::format("there is no folder `{}`", folder.string()), {},
            "give `--project` the project's folder, or start one there with `lockstep init`");
    }
    for (fs::path each = fs::absolute(folder); !path_exists(each); each = each.parent_path()) {
        made_.push_back(each);
    }
    fs::create_directories(folder);
}

NamedFolder::~NamedFolder() {
    for (const fs::path& folder : made_) {
        ::rmdir(folder.c_str());
    }
}

std::string ProjectAdvice::applied_to(std::string_view message) const {
    if (folder.empty()) {
        return std::string(message);
    }
    constexpr std::string_view program = "lockstep ";
    std::string result;
    for (std::size_t at = 0; (at = message.find(program)) != std::string_view::npos;) {
        result += message.substr(0, at);
        const bool is_command = std::ranges::count(result, '`') % 2 == 1 || trim(result).empty();
        result += program;
        message.remove_prefix(at + program.size());
        if (is_command &&
            contains(commands, std::string(message.substr(0, message.find_first_of(" `)"))))) {
            result += fmt::format("--project {} ", shell_quote(folder.string()));
        }
    }
    return result.append(message);
}

} // namespace lockstep::cli
