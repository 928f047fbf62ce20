#include "cli/commands.hpp"

namespace lockstep::cli {

Command submit_command() {
    return {.name = "submit"};
}

} // namespace lockstep::cli
