#include "cli/commands.hpp"

namespace lockstep::cli {

std::vector<Command> all_commands() {
    return {
        // Describing a project

        // Locking
        lock_command(),

        // Environments
        sync_command(),
        run_command(),
        shell_hook_command(),
        verify_command(),
        cache_command(),

        // Reading a lock
    };
}

} // namespace lockstep::cli
