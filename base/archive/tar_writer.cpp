#include "base/archive/tar_writer.hpp"

#include "base/error.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <numeric>

namespace lockstep {
namespace {

constexpr std::size_t longest_tar_name = 100;
constexpr std::uint64_t largest_tar_number = (std::uint64_t{1} << 33) - 1;

char tar_type_flag(const TarEntry& entry) {
    switch (entry.kind) {
    case TarEntry::Kind::file:
        return '0';
    case TarEntry::Kind::hardlink:
        return '1';
    case TarEntry::Kind::symlink:
        return '2';
    case TarEntry::Kind::folder:
        return '5';
    case TarEntry::Kind::special:
        break;
    }
    throw Error(ErrorCode::invalid_input, "cannot archive `" + entry.name + "`",
                {"it is not a file, a folder or a link"});
}

std::string ustar_header(const TarEntry& entry, char type) {
    std::string header(tar_block, '\0');
    const auto put = [&header](std::size_t offset, std::string_view text) {
        std::copy(text.begin(), text.end(), header.begin() + static_cast<std::ptrdiff_t>(offset));
    };
    const auto time = static_cast<std::uint64_t>(std::max<std::int64_t>(entry.modified, 0));
    put(0, std::string_view(entry.name).substr(0, longest_tar_name));
    put(100, fmt::format("{:07o}", entry.mode & 07777U));
    put(108, "0000000");
    put(116, "0000000");
    put(124, fmt::format("{:011o}", entry.size > largest_tar_number ? 0 : entry.size));
    put(136, fmt::format("{:011o}", std::min(time, largest_tar_number)));
    put(148, "        ");
    header[156] = type;
    put(157, std::string_view(entry.link_target).substr(0, longest_tar_name));
    put(257, "ustar");
    put(263, "00");
    const unsigned sum =
        std::accumulate(header.begin(), header.end(), 0U,
                        [](unsigned total, unsigned char byte) { return total + byte; });
    put(148, fmt::format("{:06o}", sum));
    header[154] = '\0';
    return header;
}

/// A record starts with its own length, those digits included.
std::string pax_record(std::string_view key, std::string_view value) {
    const std::string rest = fmt::format(" {}={}\n", key, value);
    std::size_t length = rest.size() + 1;
    while (rest.size() + std::to_string(length).size() != length) {
        ++length;
    }
    return std::to_string(length) + rest;
}

std::string pax_records(const TarEntry& entry) {
    std::string records;
    if (entry.name.size() > longest_tar_name) {
        records += pax_record("path", entry.name);
    }
    if (entry.link_target.size() > longest_tar_name) {
        records += pax_record("linkpath", entry.link_target);
    }
    if (entry.size > largest_tar_number) {
        records += pax_record("size", std::to_string(entry.size));
    }
    return records;
}

} // namespace

std::string tar_header(const TarEntry& entry) {
    TarEntry member = entry;
    if (member.kind != TarEntry::Kind::file) {
        member.size = 0;
    }
    if (member.kind == TarEntry::Kind::folder && !member.name.ends_with('/')) {
        member.name += '/';
    }
    std::string pax = pax_records(member);
    if (!pax.empty()) {
        pax = ustar_header({.name = "PaxHeader", .size = pax.size(), .mode = 0644}, 'x') + pax +
              tar_padding(pax.size());
    }
    return pax + ustar_header(member, tar_type_flag(member));
}

std::string tar_padding(std::uint64_t size) {
    std::string zeros((tar_block - size % tar_block) % tar_block, '\0');
    return zeros;
}

void TarWriter::add(const TarEntry& entry) {
    end_member();
    emit(tar_header(entry));
    owed_ = entry.kind == TarEntry::Kind::file ? entry.size : 0;
    name_ = entry.name;
}

void TarWriter::write(std::string_view bytes) {
    if (bytes.size() > owed_) {
        throw Error(ErrorCode::io, "`" + name_ + "` grew while it was being archived", {},
                    "run the command again when nothing is changing it");
    }
    owed_ -= bytes.size();
    emit(bytes);
}

void TarWriter::finish() {
    end_member();
    emit(std::string(2 * tar_block, '\0'));
}

void TarWriter::emit(std::string_view bytes) {
    if (!bytes.empty()) {
        sink_(bytes);
        position_ += bytes.size();
    }
}

void TarWriter::end_member() {
    if (owed_ != 0) {
        throw Error(ErrorCode::io, "`" + name_ + "` shrank while it was being archived", {},
                    "run the command again when nothing is changing it");
    }
    emit(tar_padding(position_));
}

} // namespace lockstep
