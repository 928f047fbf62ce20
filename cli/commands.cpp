#include "cli/commands.hpp"

namespace lockstep::cli {

std::vector<Command> all_commands() {
    return {
        // Describing a project

        // Locking
        lock_command(),

        // Environments

        // Reading a lock
    };
}

} // namespace lockstep::cli
