#pragma once

// A look for the files that a generation has lost asks a shared file system about every folder, so
// there `run` relies on a look of the last day.
//
// Its record is the file `uses/looked-GENERATION-HOOK`, which whoever can enter the environment may
// write. The file's time is that of the look, and it is empty unless the generation was whole and
// had the start-up files of the release that HOOK stands for. A local disk has no such file.
//
// A change in the generation's `bin` ends a look's day, since a script would otherwise quietly get
// the host's Python or launcher in place of a lost one. Every start looks that folder up anyway.

#include "install/environment/prefix.hpp"

namespace lockstep {

/// Whether a look of the last day found the generation whole. Costs one lookup more than `bin`.
bool was_whole_lately(const Prefix& prefix, const std::string& generation);

/// What the names of a generation's records begin with.
std::string look_records_of(const std::string& generation);

/// One process's look. Does nothing on a local disk, or where the record cannot be written.
class DailyLook {
public:
    DailyLook(const Prefix& prefix, const std::string& generation);

    /// Of programs that start together, the first gets false at once and is to look. The others
    /// wait for it, and get true if it has found the generation whole.
    bool is_done_by_another() const;
    void record(bool is_whole) const;

private:
    fs::path programs_;
    Descriptor record_;
};

} // namespace lockstep
