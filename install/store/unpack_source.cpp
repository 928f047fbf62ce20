#include "base/archive/tar.hpp"
#include "base/error.hpp"
#include "install/store/member_path.hpp"
#include "install/store/unpack.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <sys/stat.h>

namespace lockstep {
namespace {

constexpr std::uint64_t longest_link_target = 4096;

/// Of two members with one path the later counts, as with tar itself.
StoredFile source_member(Staging& staging, std::string path, std::uint32_t mode,
                         std::int64_t modified) {
    staging.remove(path);
    return {.path = std::move(path),
            .executable = (mode & 0100) != 0,
            .modified = std::clamp<std::int64_t>(modified, fixed_time, INT32_MAX)};
}

void add_source_link(Staging& staging, StoredFile link, std::string target) {
    if (target.empty() || target.size() >= longest_link_target ||
        target.find('\0') != std::string::npos) {
        throw Error(ErrorCode::invalid_source, fmt::format("`{}` is an invalid link", link.path));
    }
    link.kind = StoredFile::Kind::symlink;
    link.detail = std::move(target);
    staging.add(std::move(link));
}

void add_linked_copy(Staging& staging, StoredFile file, const std::string& target,
                     UnpackLimits& limits) {
    const auto original = staging.members().find(member_path(target));
    if (original == staging.members().end()) {
        throw Error(ErrorCode::invalid_source,
                    fmt::format("`{}` is a hard link to nothing in the archive", file.path));
    }
    const StoredFile& source = original->second.file;
    limits.admit(source.size);
    if (source.kind == StoredFile::Kind::file) {
        staging.add(std::move(file),
                    [&](const ByteSink& sink) { staging.folder().read(source.path, sink); });
    } else {
        add_source_link(staging, std::move(file), source.detail);
    }
}

void unpack_source_tar(const UnpackJob& job) {
    TarReader reader(job.archive, 0, job.archive.size());
    UnpackLimits limits(job.archive.size());
    while (const std::optional<TarEntry> entry = reader.next()) {
        limits.admit(entry->size);
        std::string path = member_path(entry->name);
        if (path.empty()) {
            continue;
        }
        StoredFile file = source_member(job.staging, std::move(path), entry->mode, entry->modified);
        switch (entry->kind) {
        case TarEntry::Kind::file:
            job.staging.add(std::move(file),
                            [&reader](const ByteSink& sink) { copy_bytes(reader, sink); });
            break;
        case TarEntry::Kind::folder:
            file.kind = StoredFile::Kind::folder;
            job.staging.add(std::move(file));
            break;
        case TarEntry::Kind::symlink:
            add_source_link(job.staging, std::move(file), entry->link_target);
            break;
        case TarEntry::Kind::hardlink:
            add_linked_copy(job.staging, std::move(file), entry->link_target, limits);
            break;
        case TarEntry::Kind::special:
            throw Error(ErrorCode::invalid_source,
                        fmt::format("`{}` is a device or a pipe", file.path));
        }
    }
}

void unpack_source_zip(const UnpackJob& job) {
    for (const ZipEntry& entry : job.admitted_zip_directory()) {
        std::string path = member_path(entry.name);
        if (path.empty()) {
            continue;
        }
        StoredFile file = source_member(job.staging, std::move(path), entry.unix_mode, fixed_time);
        const auto produce = [&](const ByteSink& sink) {
            read_zip_entry(job.archive, entry, sink);
        };
        if (entry.name.ends_with('/')) {
            file.kind = StoredFile::Kind::folder;
            job.staging.add(std::move(file));
        } else if (S_ISLNK(entry.unix_mode) && entry.size < longest_link_target) {
            std::string target;
            produce([&target](std::string_view piece) { target += piece; });
            add_source_link(job.staging, std::move(file), std::move(target));
        } else {
            job.staging.add(std::move(file), produce);
        }
    }
}

/// With nothing below a file or a link, no copy of the source can write through one.
void require_plain_parents(const Staging::Members& members) {
    for (const auto& [path, member] : members) {
        for (auto above = folder_of(path); !above.empty(); above = folder_of(above)) {
            const auto found = members.find(above);
            if (found != members.end() && found->second.file.kind != StoredFile::Kind::folder) {
                throw Error(ErrorCode::invalid_source,
                            fmt::format("`{}` lies behind `{}`, which is no folder", path, above));
            }
        }
    }
}

void make_inner_links(Staging& staging) {
    const fs::path root = fs::canonical(staging.folder().path());
    std::vector<fs::path> links;
    for (const auto& [path, member] : staging.members()) {
        if (member.file.kind == StoredFile::Kind::symlink) {
            make_directories(links.emplace_back(root / path).parent_path());
            std::error_code unsupported;
            fs::create_symlink(member.file.detail, links.back(), unsupported);
        }
    }
    // Only once all are made can it be seen where each leads.
    std::erase_if(links, [&root](const fs::path& link) {
        std::error_code dangling;
        return rest_below(fs::canonical(link, dangling).native(), root.native()).has_value();
    });
    for (const fs::path& link : links) {
        remove_tree(link);
    }
}

} // namespace

PackageContents unpack_source(const UnpackJob& job) {
    const std::string magic = job.archive.read(0, std::min<std::uint64_t>(job.archive.size(), 4));
    if (magic == "PK\x03\x04" || magic == "PK\x05\x06") {
        unpack_source_zip(job);
    } else {
        unpack_source_tar(job);
    }
    make_source_links(job.staging);
    return {};
}

void make_source_links(Staging& staging) {
    require_plain_parents(staging.members());
    make_inner_links(staging);
}

} // namespace lockstep
