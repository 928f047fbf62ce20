#include "cli/commands.hpp"

namespace lockstep::cli {

Command export_command() {
    return {.name = "export"};
}

} // namespace lockstep::cli
