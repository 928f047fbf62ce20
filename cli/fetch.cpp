#include "cli/commands.hpp"

namespace lockstep::cli {

Command fetch_command() {
    return {.name = "fetch"};
}

} // namespace lockstep::cli
