#pragma once

#include "fetch/config/configuration.hpp"

namespace lockstep::fetch {

/// Reads pip's and uv's variables and files, by each tool's own order of precedence.
PipConfiguration read_pip_configuration(const Variables& variables);
/// The same for conda and mamba.
CondaConfiguration read_conda_configuration(const Variables& variables);

/// The values of a pip.conf by `SECTION.KEY`, with keys as pip normalises them. The lines of a
/// value are joined by line ends.
std::map<std::string, std::string> parse_pip_conf(std::string_view text);

} // namespace lockstep::fetch
