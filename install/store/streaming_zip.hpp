#pragma once

#include "install/store/spool.hpp"

namespace lockstep {

/// An archive that is unpacked, and discarded, while it arrives. A zip is followed by its local
/// headers, which only its central directory can confirm.
class StreamingZip {
public:
    explicit StreamingZip(Spool& spool) : spool_(spool) {}

    Spool& spool() const { return spool_; }
    /// The zip's next entry. Nothing once the rest must be read from the central directory.
    std::optional<AnnouncedZipEntry> next_entry();
    /// Those of the `listed` entries that `next_entry` has not given. Throws Error if one that it
    /// gave is not listed just so.
    std::vector<ZipEntry> entries_left(const std::vector<ZipEntry>& listed) const;
    /// Whether the complete archive's directory lists all that `next_entry` gave.
    bool is_confirmed() const;

private:
    Spool& spool_;
    std::uint64_t offset_ = 0;
    std::vector<ZipEntry> given_;
};

} // namespace lockstep
