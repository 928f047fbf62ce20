#include "deploy/pack/reader.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/os/workers.hpp"
#include "base/text.hpp"
#include "deploy/supply/needed.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::deploy {
namespace {

fs::path checked_pack_path(const fs::path& path) {
    std::error_code absent;
    if (const auto status = fs::status(path, absent);
        fs::exists(status) && !fs::is_regular_file(status)) {
        throw Error(ErrorCode::invalid_input, fmt::format("`{}` is not a pack", path.string()),
                    {"it is not a regular file"}, "name a file that `lockstep pack` wrote");
    }
    return path;
}

} // namespace

Pack::Pack(const fs::path& path) : bytes_(checked_pack_path(path)), layout_(read_layout()) {
    if (const std::uint64_t found = bytes_.size(); found != layout_.size) {
        throw damage(fmt::format("it is {}: it has {} bytes instead of {}",
                                 found < layout_.size ? "cut short" : "too long", found,
                                 layout_.size));
    }
}

const PackMember* Pack::find_file(const Sha256& sha256) const {
    return first_where(layout_.members, [&](const PackMember& member) {
        return member.sha256 == sha256 && member.name == pack_file_name(sha256);
    });
}

Lock Pack::verified_lock(Reporter& reporter) const {
    for (const auto& [offset, bytes] : layout_.frames) {
        if (read_part(bytes_.file(), offset, bytes.size()) != bytes) {
            throw damage(fmt::format("the header or padding at byte {} has changed", offset));
        }
    }
    std::vector<PackMember> largest_first = layout_.members;
    std::ranges::stable_sort(largest_first, std::greater<>(), &PackMember::size);
    const Progress progress(reporter, "checking the pack", layout_.size, Reporter::Unit::bytes);
    std::string text;
    parallel_for(largest_first.size(), [&](std::size_t i) {
        const bool is_lock = largest_first[i].name == pack_lock_name;
        read(largest_first[i], [&](std::string_view piece) {
            reporter.advance(piece.size());
            if (is_lock) {
                text += piece;
            }
        });
    });
    Lock lock = parse_lock(text, fmt::format("{}:{}", path().string(), pack_lock_name));
    require_complete(lock);
    return lock;
}

void Pack::read(const PackMember& member, const ByteSink& sink) const {
    if (const Sha256 found = identify(bytes_.file(), member.offset, member.size, sink).sha256;
        found != member.sha256) {
        throw damage(fmt::format("`{}` has changed: its SHA-256 is {}", member.name, found.hex()));
    }
}

PackLayout Pack::read_layout() const {
    const std::string first_block = read_part(bytes_.file(), 0, tar_block);
    std::uint64_t index_size = 0;
    try {
        index_size = pack_index_size(first_block);
    } catch (const Error& error) {
        if (error.code() == ErrorCode::hash_mismatch) {
            throw damage(error.what());
        }
        throw error.within(fmt::format("`{}` is not a pack, or is damaged", path().string()))
            .with_hint("name a file as `lockstep pack` wrote it; if it was compressed since, "
                       "decompress it first");
    }
    const std::string index = read_part(bytes_.file(), tar_block, index_size);
    const std::string head = pack_head(index);
    if (const std::string found = read_part(bytes_.file(), 0, head.size()); found != head) {
        throw damage(found.size() < head.size() ? "it is cut short" : "its index has changed");
    }
    try {
        return lay_out_pack(index);
    } catch (const Error& error) {
        throw error.within(fmt::format("cannot read the pack `{}`", path().string()));
    }
}

void Pack::require_complete(const Lock& lock) const {
    for (const LockedTarget& target : lock.targets) {
        for (const LockedPackage* package : all_locked(target)) {
            const LockedFile* file = package->file();
            const bool is_held =
                file != nullptr
                    ? find_file(file->hash()) != nullptr
                    : std::ranges::count(members(), folder_key(*package), &PackMember::folder) > 0;
            if (!is_held) {
                throw damage(fmt::format("it lacks `{}`, which target `{}` needs", package->name,
                                         target.spec.name));
            }
        }
    }
}

Error Pack::damage(const std::string& cause) const {
    return {ErrorCode::hash_mismatch,
            fmt::format("the pack `{}` is damaged", path().string()),
            {cause},
            "copy it again; `sha256sum` on both sides tells whether the copy is whole"};
}

} // namespace lockstep::deploy
