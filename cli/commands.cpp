#include "cli/commands.hpp"

namespace lockstep::cli {

std::vector<Command> all_commands() {
    return {
        // Describing a project
        init_command(),
        add_command(),
        remove_command(),
        probe_command(),

        // Locking
        lock_command(),

        // Environments
        sync_command(),
        run_command(),
        shell_hook_command(),
        verify_command(),
        edit_command(),
        cache_command(),

        // Reading a lock
        list_command(),
        tree_command(),
        why_command(),
        diff_command(),
        explain_command(),

        // Comparing machines
        bench_command(),

        // Other tools' files
        import_command(),
        export_command(),

        // Taking a lock to an allocation
        fetch_command(),
        pack_command(),
        mirror_command(),
        image_command(),
        submit_command(),

        completions_command(),
    };
}

} // namespace lockstep::cli
