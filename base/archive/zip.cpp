// The format is that of PKWARE's APPNOTE.TXT, whose section numbers the comments cite.
#include "base/archive/zip.hpp"

#include "base/archive/decompress.hpp"
#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/io/checksums.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

constexpr std::string_view local_signature = "PK\3\4";
constexpr std::string_view central_signature = "PK\1\2";
constexpr std::string_view end_signature = "PK\5\6";
constexpr std::string_view end64_signature = "PK\6\6";
constexpr std::string_view locator_signature = "PK\6\7";

constexpr std::size_t local_size = 30;
constexpr std::size_t central_size = 46;
constexpr std::size_t end_size = 22;
constexpr std::size_t end64_size = 56;
constexpr std::size_t locator_size = 20;

constexpr std::uint64_t see_zip64 = 0xffffffff;
constexpr std::uint64_t encrypted_flag = 1;
constexpr std::uint64_t descriptor_flag = 8;
constexpr std::uint16_t stored = 0;
constexpr std::uint16_t deflated = 8;

constexpr std::uint64_t max_directory_size = 100'000'000;

Error invalid(const std::string& cause) {
    return Error(ErrorCode::invalid_source, "invalid zip archive", {cause});
}

Error invalid(const ZipEntry& entry, const std::string& problem) {
    return invalid(fmt::format("`{}` {}", entry.name, problem));
}

std::uint64_t number_at(std::string_view bytes, std::size_t offset, std::size_t width) {
    std::uint64_t value = 0;
    for (std::size_t i = width; i > 0; --i) {
        value = (value << 8) | static_cast<unsigned char>(bytes[offset + i - 1]);
    }
    return value;
}

bool fits(const ByteSource& archive, std::uint64_t offset, std::uint64_t size) {
    return offset <= archive.size() && size <= archive.size() - offset;
}

std::string read_bytes(const ByteSource& archive, std::uint64_t offset, std::size_t size) {
    if (!fits(archive, offset, size)) {
        throw invalid("a record lies beyond the end of the file");
    }
    return archive.read(offset, size);
}

/// Only fields that hold the marker are taken from the zip64 record (4.5.3), so a stale record
/// that a retagging tool left behind is harmless.
void apply_zip64(std::string_view extra, ZipEntry& entry) {
    while (extra.size() >= 4) {
        std::string_view record = extra.substr(4, number_at(extra, 2, 2));
        if (number_at(extra, 0, 2) != 1) {
            extra.remove_prefix(4 + record.size());
            continue;
        }
        for (std::uint64_t* field : {&entry.size, &entry.compressed_size, &entry.header_offset}) {
            if (*field != see_zip64) {
                continue;
            }
            if (record.size() < 8) {
                throw invalid(entry, "has a zip64 record that is too short");
            }
            *field = number_at(record, 0, 8);
            record.remove_prefix(8);
        }
        return;
    }
}

struct DirectoryPlace {
    std::uint64_t count = 0;
    std::uint64_t size = 0;
    std::uint64_t offset = 0;
};

/// The last end record whose comment fits the file (4.3.16).
std::size_t find_end_record(std::string_view tail) {
    std::size_t at = tail.size();
    while (at > 0 && (at = tail.rfind(end_signature, at - 1)) != std::string_view::npos) {
        if (at + end_size <= tail.size() &&
            at + end_size + number_at(tail, at + 20, 2) <= tail.size()) {
            return at;
        }
    }
    throw invalid("it has no central directory, so it is cut short or is no zip file");
}

DirectoryPlace find_directory(const ByteSource& archive) {
    const std::size_t length =
        std::min<std::uint64_t>(archive.size(), locator_size + end_size + 0xffff);
    const std::string bytes = read_bytes(archive, archive.size() - length, length);
    const std::string_view tail = bytes;
    const std::size_t end = find_end_record(tail);
    if (end < locator_size || !tail.substr(end - locator_size).starts_with(locator_signature)) {
        return {number_at(tail, end + 10, 2), number_at(tail, end + 12, 4),
                number_at(tail, end + 16, 4)};
    }
    const std::string record =
        read_bytes(archive, number_at(tail, end - locator_size + 8, 8), end64_size);
    if (!record.starts_with(end64_signature)) {
        throw invalid("its zip64 end record is missing");
    }
    return {number_at(record, 32, 8), number_at(record, 40, 8), number_at(record, 48, 8)};
}

/// Takes one record (4.3.12) off the front of `directory`.
ZipEntry take_entry(std::string_view& directory) {
    if (directory.size() < central_size || !directory.starts_with(central_signature)) {
        throw invalid("its central directory is damaged");
    }
    const std::size_t name_size = number_at(directory, 28, 2);
    const std::size_t extra_size = number_at(directory, 30, 2);
    const std::size_t length = central_size + name_size + extra_size + number_at(directory, 32, 2);
    if (directory.size() < length) {
        throw invalid("its central directory is cut short");
    }
    ZipEntry entry{.name = std::string(directory.substr(central_size, name_size)),
                   .header_offset = number_at(directory, 42, 4),
                   .compressed_size = number_at(directory, 20, 4),
                   .size = number_at(directory, 24, 4),
                   .crc32 = static_cast<std::uint32_t>(number_at(directory, 16, 4)),
                   .method = static_cast<std::uint16_t>(number_at(directory, 10, 2)),
                   .unix_mode = static_cast<std::uint32_t>(number_at(directory, 40, 2))};
    apply_zip64(directory.substr(central_size + name_size, extra_size), entry);
    directory.remove_prefix(length);
    return entry;
}

void decompress(const ByteSource& archive, const ZipEntry& entry, const ByteSink& sink) {
    SourceStream compressed(archive, zip_data_offset(archive, entry), entry.compressed_size);
    if (entry.method == stored || entry.compressed_size == 0) {
        copy_bytes(compressed, sink);
    } else if (entry.method == deflated) {
        inflate_into(sink, compressed, entry.compressed_size, entry.size, [&entry](const char*) {
            return invalid(entry, "holds damaged compressed data");
        });
    } else {
        throw invalid(
            entry, fmt::format("uses compression method {}, which is not deflate", entry.method));
    }
}

} // namespace

std::vector<ZipEntry> read_zip_directory(const ByteSource& archive) {
    const DirectoryPlace place = find_directory(archive);
    if (place.size > max_directory_size) {
        throw Error(ErrorCode::limit_exceeded, "the zip archive lists too many files",
                    {"its central directory is larger than 100 MB"});
    }
    const std::string bytes = read_bytes(archive, place.offset, place.size);
    std::vector<ZipEntry> entries;
    entries.reserve(std::min(place.count, place.size / central_size));
    for (std::string_view directory = bytes; !directory.empty();) {
        entries.push_back(take_entry(directory));
    }
    // Writers without zip64 let the 16-bit count wrap or saturate.
    if (entries.size() != place.count && entries.size() <= 0xffff) {
        throw invalid(
            fmt::format("it announces {} files and lists {}", place.count, entries.size()));
    }
    return entries;
}

std::uint64_t zip_data_offset(const ByteSource& archive, const ZipEntry& entry) {
    if (!fits(archive, entry.header_offset, local_size + entry.name.size())) {
        throw invalid(entry, "starts beyond the end of the file");
    }
    const std::string header =
        read_bytes(archive, entry.header_offset, local_size + entry.name.size());
    if (!header.starts_with(local_signature) || number_at(header, 26, 2) != entry.name.size() ||
        !header.ends_with(entry.name) || number_at(header, 8, 2) != entry.method) {
        throw invalid(entry, "has a local header that contradicts the central directory");
    }
    if ((number_at(header, 6, 2) & encrypted_flag) != 0) {
        throw invalid(entry, "is encrypted");
    }
    const std::uint64_t offset = entry.header_offset + header.size() + number_at(header, 28, 2);
    if (!fits(archive, offset, entry.compressed_size)) {
        throw invalid(entry, "ends beyond the end of the file");
    }
    return offset;
}

void read_zip_entry(const ByteSource& archive, const ZipEntry& entry, const ByteSink& sink) {
    std::uint64_t size = 0;
    std::uint32_t crc = 0;
    decompress(archive, entry, [&](std::string_view piece) {
        check_interrupt();
        size += piece.size();
        if (size > entry.size) {
            throw invalid(entry, fmt::format("holds more than its stated {} bytes", entry.size));
        }
        crc = update_crc32(crc, piece);
        sink(piece);
    });
    if (size != entry.size) {
        throw invalid(entry, fmt::format("holds {} bytes, not its stated {}", size, entry.size));
    }
    if (crc != entry.crc32) {
        throw invalid(entry, "fails its CRC check");
    }
}

std::optional<AnnouncedZipEntry> peek_zip_entry(const ByteSource& archive, std::uint64_t offset) {
    if (!fits(archive, offset, local_size)) {
        return std::nullopt;
    }
    const std::string header = read_bytes(archive, offset, local_size);
    if (!header.starts_with(local_signature) || (number_at(header, 6, 2) & descriptor_flag) != 0) {
        return std::nullopt;
    }
    const std::size_t name_size = number_at(header, 26, 2);
    const std::string rest =
        read_bytes(archive, offset + local_size, name_size + number_at(header, 28, 2));
    ZipEntry entry{.name = rest.substr(0, name_size),
                   .compressed_size = number_at(header, 18, 4),
                   .size = number_at(header, 22, 4),
                   .crc32 = static_cast<std::uint32_t>(number_at(header, 14, 4)),
                   .method = static_cast<std::uint16_t>(number_at(header, 8, 2))};
    apply_zip64(std::string_view(rest).substr(name_size), entry);
    entry.header_offset = offset;
    const std::uint64_t data_offset = offset + local_size + rest.size();
    if (!fits(archive, data_offset, entry.compressed_size)) {
        return std::nullopt;
    }
    const std::uint64_t next_offset = data_offset + entry.compressed_size;
    return AnnouncedZipEntry{std::move(entry), next_offset};
}

} // namespace lockstep
