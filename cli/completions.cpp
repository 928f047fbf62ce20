#include "cli/commands.hpp"

namespace lockstep::cli {

Command completions_command() {
    return {.name = "completions"};
}

} // namespace lockstep::cli
