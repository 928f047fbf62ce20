#include "cli/commands.hpp"

namespace lockstep::cli {

Command mirror_command() {
    return {.name = "mirror"};
}

} // namespace lockstep::cli
