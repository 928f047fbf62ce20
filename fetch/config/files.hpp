#pragma once

#include "base/error.hpp"
#include "base/io/files.hpp"
#include "base/variables.hpp"

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::fetch {

// Finding and reading configuration files, lockstep's own and other tools'. An empty path is that
// of no file.

/// A path below the folder that a variable names. Empty when the variable is unset.
fs::path under(const Variables& variables, std::string_view name, std::string_view rest);
fs::path user_file(const Variables& variables, std::string_view rest);
/// Those in `XDG_CONFIG_DIRS`, then `in_etc`.
std::vector<fs::path> system_files(const Variables& variables, std::string_view rest,
                                   const fs::path& in_etc);

/// Nothing for a file that is absent, or closed to this user.
std::optional<std::string> read_configuration(const fs::path& path);
/// A file or a variable, as messages name it.
std::string origin_of(const fs::path& path);
/// Never quotes the line, which may hold a password.
Error invalid_file(const fs::path& path, std::size_t line, const std::string& cause);

} // namespace lockstep::fetch
