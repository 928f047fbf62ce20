#include "base/archive/tar.hpp"
#include "base/error.hpp"
#include "install/store/conda_info.hpp"
#include "install/store/member_path.hpp"
#include "install/store/unpack.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

constexpr std::string_view info_folder = "info/";
/// Times beyond 32 bits come back changed from some file systems.
constexpr std::int64_t latest_time = 0x7fffffff;

/// Stages the members of a package's tar archives. `info` is read, and never stored.
class TarUnpacker {
public:
    TarUnpacker(const UnpackJob& job, std::string_view only_member)
        : staging_(job.staging), limits_(job.archive.size()), only_member_(only_member) {}

    void unpack(const ByteSource& source, std::uint64_t offset, std::uint64_t size) {
        TarReader reader(source, offset, size);
        while (const std::optional<TarEntry> entry = reader.next()) {
            limits_.admit(entry->size);
            std::string path = member_path(entry->name);
            if (path.empty() || entry->kind == TarEntry::Kind::folder) {
                continue;
            }
            if (path.starts_with(info_folder)) {
                read_info(reader, *entry, path);
            } else if (only_member_.empty() || path == only_member_) {
                stage(reader, *entry, std::move(path));
            }
        }
    }

    UnpackLimits& limits() { return limits_; }
    const CondaInfo::Files& info() const { return info_; }

private:
    void read_info(TarReader& reader, const TarEntry& entry, const std::string& path) {
        const std::string name = path.substr(info_folder.size());
        if (!CondaInfo::needs(name)) {
            return;
        }
        check_metadata_size(path, entry.size);
        info_[name] = read_all(reader);
    }

    void stage(TarReader& reader, const TarEntry& entry, std::string path) {
        staging_.remove(path); // in a tar archive, the last member of a name counts
        StoredFile file{.path = std::move(path),
                        .executable =
                            entry.kind == TarEntry::Kind::file && (entry.mode & 0111) != 0,
                        .modified = std::clamp<std::int64_t>(entry.modified, 0, latest_time)};
        if (entry.kind == TarEntry::Kind::file) {
            staging_.add(std::move(file),
                         [&reader](const ByteSink& sink) { copy_bytes(reader, sink); });
        } else if (entry.kind == TarEntry::Kind::symlink && !entry.link_target.empty()) {
            file.kind = StoredFile::Kind::symlink;
            file.detail = entry.link_target;
            file.sha256 = Sha256::of(file.detail);
            staging_.add(std::move(file));
        } else if (entry.kind == TarEntry::Kind::hardlink) {
            stage_copy(file.path, member_path(entry.link_target));
        } else {
            throw Error(ErrorCode::invalid_source,
                        fmt::format("`{}` is not a file, a folder or a link", file.path));
        }
    }

    void stage_copy(const std::string& path, const std::string& original) {
        const auto found = staging_.members().find(original);
        if (found == staging_.members().end()) {
            throw Error(ErrorCode::invalid_source,
                        fmt::format("`{}` is a hard link to `{}`, which is not in the package",
                                    path, original));
        }
        StoredFile copy = found->second.file;
        copy.path = path;
        limits_.admit(copy.size);
        if (copy.kind == StoredFile::Kind::file) {
            staging_.add(std::move(copy),
                         [&](const ByteSink& sink) { staging_.folder().read(original, sink); });
        } else {
            staging_.add(std::move(copy));
        }
    }

    Staging& staging_;
    UnpackLimits limits_;
    std::string_view only_member_;
    CondaInfo::Files info_;
};

/// One member of a `.conda` file (CEP 35).
void unpack_member(const UnpackJob& job, const ByteSource& archive, const ZipEntry& entry,
                   TarUnpacker& unpacker) {
    if (!(entry.name.starts_with("pkg-") || entry.name.starts_with("info-")) ||
        !entry.name.ends_with(".tar.zst")) {
        return;
    }
    if (entry.method == 0) {
        unpacker.unpack(archive, zip_data_offset(archive, entry), entry.compressed_size);
        return;
    }
    unpacker.limits().admit(entry.size);
    Spool inner(job.staging.folder().path().parent_path() / "member", entry.size);
    read_zip_entry(archive, entry, [&inner](std::string_view piece) { inner.received(piece); });
    inner.complete();
    unpacker.unpack(inner, 0, entry.size);
}

void unpack_zip(const UnpackJob& job, TarUnpacker& unpacker) {
    if (StreamingZip* arriving = job.streaming_zip) {
        while (const auto announced = arriving->next_entry()) {
            unpacker.limits().admit(0);
            const SpoolPassage passage(arriving->spool(), announced->entry.header_offset,
                                       announced->next_offset);
            unpack_member(job, passage, announced->entry, unpacker);
            passage.leave();
        }
    }
    for (const ZipEntry& entry : job.entries_left(read_zip_directory(job.archive))) {
        unpack_member(job, job.archive, entry, unpacker);
    }
}

void apply_info(const CondaInfo& info, Staging& staging) {
    std::vector<std::string> unlisted;
    for (auto& [path, member] : staging.members()) {
        const auto listed = info.paths.find(path);
        if (listed == info.paths.end()) {
            if (info.lists_all) {
                unlisted.push_back(path);
            }
        } else if (member.file.kind == StoredFile::Kind::file) {
            member.file.use = listed->second.use;
            member.file.detail = listed->second.placeholder;
        }
    }
    for (const std::string& path : unlisted) {
        staging.remove(path);
    }
    for (const auto& [path, listed] : info.paths) {
        if (path.empty() || path.starts_with(info_folder) || staging.members().contains(path)) {
            continue;
        }
        if (!listed.is_folder) {
            throw Error(ErrorCode::invalid_source,
                        fmt::format("it lists `{}` and does not hold it", path));
        }
        staging.add({.path = path, .kind = StoredFile::Kind::folder});
    }
}

} // namespace

PackageContents unpack_conda(const UnpackJob& job, std::string_view file_name,
                             std::string_view only_member) {
    TarUnpacker unpacker(job, only_member);
    if (file_name.ends_with(".conda")) {
        unpack_zip(job, unpacker);
    } else if (const std::uint64_t size = job.archive.size(); job.streaming_zip != nullptr) {
        unpacker.unpack(SpoolPassage(job.streaming_zip->spool(), 0, size), 0, size);
    } else {
        unpacker.unpack(job.archive, 0, size);
    }
    CondaInfo info = CondaInfo::parse(unpacker.info());
    if (!only_member.empty()) {
        std::erase_if(info.paths, [&](const auto& listed) { return listed.first != only_member; });
    }
    apply_info(info, job.staging);
    job.staging.remove_stale_bytecode();
    return std::move(info.contents);
}

} // namespace lockstep
