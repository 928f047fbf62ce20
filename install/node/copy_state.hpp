#pragma once

// What can be told of one copy from its folder, `KEY` in storage.hpp.

#include "base/io/files.hpp"

#include <ctime>
#include <optional>

namespace lockstep {

inline constexpr const char* copy_note_name = "use";
inline constexpr const char* copy_link_name = "env";

/// What the file `use` holds, each part ended by a zero byte. hook/node.py reads it too.
struct CopyNote {
    std::string origin;  ///< the generation
    std::string ends;    ///< `with-programs`, `after-pause`, or outside a job `when-replaced`
    std::string program; ///< lockstep
    std::string job;
    std::uint64_t made = 0; ///< the time, in nanoseconds

    /// Nothing for a copy that was never finished.
    static std::optional<CopyNote> read(const fs::path& copy);
    /// Writes it with the present time, which finishes the copy.
    void write(const fs::path& copy) const;
};

std::time_t seconds_unused(const fs::path& copy);
/// Whether a program holds the lock on its note.
bool is_copy_held(const fs::path& copy);
/// Whether a program uses it without that lock. Pythons that are on their way out do not count.
bool has_unlocked_programs(const fs::path& copy);
/// Whether any file differs from what was put there.
bool is_damaged_copy(const fs::path& copy, const CopyNote& note);

} // namespace lockstep
