#pragma once

// With `layout = "single-file"`, a generation holds `environment.pack` and, in `bin`, one script
// under the name of each program. A machine installs the tree from that file on its own disk, and
// the script leads there.
//
// The file is a pack of the installed packages' archives. Its further members are the bytecode
// parts, the wheels that were built of source packages, and `packages.json`, which has a row for
// each package of the section. So no node needs the network, the cache or a compiler.

#include "install/installer.hpp"
#include "project/session.hpp"

namespace lockstep {

/// Makes the prefix lead to a generation for the request, in the layout that its options say.
/// A single file is prepared on this machine's own disk, or in `stage_folder`.
InstallOutcome install_in_layout(const InstallRequest& request, const PackageSupply& supply,
                                 const std::optional<fs::path>& stage_folder);

/// Installs the tree of the single-file generation `folder` at the prefix `link`.
void unpack_single_file(const fs::path& folder, const LockedTarget& target, const fs::path& link,
                        const Session& session);

/// Tells the prefix's scripts where this lockstep is, if the prefix can be written.
void note_program_for_scripts(const Prefix& prefix);

} // namespace lockstep
