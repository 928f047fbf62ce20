#pragma once

#include "compare/diff/side_files.hpp"
#include "project/inspect/comparing.hpp"

namespace lockstep {

/// One argument of `diff`.
struct DiffOperand {
    std::string text;
    std::string label; ///< what to call it, if not by its text
};

/// All that one operand of `diff` holds.
struct DiffInput {
    std::string label;
    std::vector<diff::Snapshot> sides;
    bool is_whole_lock = false; ///< no target has been picked from it
    /// Until it is read for a target, which gives it its one side.
    std::optional<diff::PortableFile> portable{};
    std::string target{}; ///< what a portable file is to be read for, if the operand says

    const diff::Snapshot* find(const std::string& name) const;
    /// An empty name picks the best fit for this machine.
    void pick(const std::string& name, const Variables& variables);
};

/// Where a revision has no lockstep.lock, `git:REV` stands for the file that `other` names.
DiffInput read_operand(const DiffOperand& given, const DiffOperand& other, const Session& session);

/// Reads each portable file for the target that its operand names, else for that of `--target`,
/// of the other side, of the project or of this machine. With `only_named`, the rest wait.
void read_portable_files(DiffInput& before, DiffInput& after, const interop::ImportScope& parts,
                         const Session& session, bool only_named);

} // namespace lockstep
