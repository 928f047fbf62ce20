#pragma once

#include "base/io/bytes.hpp"

#include <vector>

namespace lockstep {

/// One record of a zip file's central directory, with zip64 sizes applied.
struct ZipEntry {
    std::string name;
    std::uint64_t header_offset = 0;
    std::uint64_t compressed_size = 0;
    std::uint64_t size = 0;
    std::uint32_t crc32 = 0;
    std::uint16_t method = 0;
    std::uint32_t unix_mode = 0; ///< 0 when the archive records none
};

/// Reads only the end of the archive and its central directory. Throws Error if they are invalid.
std::vector<ZipEntry> read_zip_directory(const ByteSource& archive);

/// Hands an entry's contents to `sink` in pieces of bounded size, and checks its size and CRC.
void read_zip_entry(const ByteSource& archive, const ZipEntry& entry, const ByteSink& sink);

/// An entry as its local header announces it, which only the central directory can confirm.
struct AnnouncedZipEntry {
    ZipEntry entry; ///< without a mode
    std::uint64_t next_offset = 0;
};

/// Reads the header at `offset` and nothing after it, so that an archive can be followed while it
/// arrives. Nothing if no entry starts there, or if its sizes come only after its data.
std::optional<AnnouncedZipEntry> peek_zip_entry(const ByteSource& archive, std::uint64_t offset);

/// The part of the archive that holds an entry's compressed bytes starts here. Throws Error if the
/// local header contradicts `entry` in name or method, or the bytes would not fit the archive.
std::uint64_t zip_data_offset(const ByteSource& archive, const ZipEntry& entry);

} // namespace lockstep
