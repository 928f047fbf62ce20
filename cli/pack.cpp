#include "cli/commands.hpp"

namespace lockstep::cli {

Command pack_command() {
    return {.name = "pack"};
}

} // namespace lockstep::cli
