#include "cli/commands/commands.hpp"

namespace lockstep::cli {

namespace {

constexpr const char* first_steps = R"(First steps:
  lockstep init torch==2.10.0     start a project in this folder
  lockstep run python train.py    install it, and run a program with it

`lockstep COMMAND --help` explains a command.)";

} // namespace

Command program_command() {
    Command program{.summary = "Installs Python packages and PyTorch identically on every machine, "
                               "from one lock file.",
                    .details = first_steps};
    program.subcommands = {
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
        kernel_command(),
        verify_command(),
        edit_command(),
        cache_command(),

        // Reading a lock
        list_command(),
        tree_command(),
        why_command(),
        outdated_command(),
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
    return program;
}

} // namespace lockstep::cli
