#pragma once

#include "cli/frame/invocation.hpp"

namespace lockstep::cli {

/// lockstep itself, with every command in the order of the help.
Command program_command();

/// The command of install/node/storage.hpp, if these words call it. No parser reads them, since a
/// program's own arguments follow.
std::optional<Command> node_command_for(const std::vector<std::string>& words);

// Each is defined in the file of its name; add and remove share one.
Command init_command();
Command add_command();
Command remove_command();
Command probe_command();
Command lock_command();
Command sync_command();
Command run_command();
Command shell_hook_command();
Command kernel_command();
Command verify_command();
Command edit_command();
Command cache_command();
Command list_command();
Command tree_command();
Command why_command();
Command outdated_command();
Command diff_command();
Command explain_command();
Command bench_command();
Command bench_compare_command();
Command bench_speed_command();
Command import_command();
Command export_command();
Command fetch_command();
Command pack_command();
Command mirror_command();
Command image_command();
Command submit_command();
Command completions_command();

} // namespace lockstep::cli
