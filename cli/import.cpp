#include "cli/commands.hpp"

namespace lockstep::cli {

Command import_command() {
    return {.name = "import"};
}

} // namespace lockstep::cli
