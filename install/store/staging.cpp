#include "install/store/staging.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "install/store/member_path.hpp"

#include <algorithm>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

namespace lockstep {
namespace {

constexpr std::uint64_t gigabyte = 1'000'000'000;
constexpr std::uint64_t max_members = 500'000;
constexpr std::size_t head_size = 16;

fs::path made(const fs::path& folder) {
    make_directories(folder);
    return folder;
}

std::uint32_t word_at(std::string_view bytes, std::size_t offset) {
    std::uint32_t value = 0;
    for (std::size_t i = 4; i > 0; --i) {
        value = (value << 8) | static_cast<unsigned char>(bytes[offset + i - 1]);
    }
    return value;
}

/// The header of PEP 552 holds flags, then the source's time and size unless it holds a hash.
bool is_stale(std::string_view header, const StoredFile& source) {
    if (source.use != StoredFile::Use::link && source.use != StoredFile::Use::copy) {
        return true;
    }
    return header.size() == head_size && word_at(header, 4) == 0 &&
           (word_at(header, 8) != static_cast<std::uint32_t>(source.modified) ||
            word_at(header, 12) != static_cast<std::uint32_t>(source.size));
}

} // namespace

UnpackLimits::UnpackLimits(std::uint64_t archive_size)
    : max_bytes_(std::min(64 * gigabyte, 4 * gigabyte + 100 * std::min(archive_size, gigabyte))) {}

void UnpackLimits::admit(std::uint64_t size) {
    if (++members_ > max_members) {
        throw Error(ErrorCode::limit_exceeded,
                    fmt::format("it holds more than the limit of {} files", max_members));
    }
    if (size > max_bytes_ - bytes_) {
        throw Error(ErrorCode::limit_exceeded,
                    fmt::format("it unpacks to more than {}, the limit for an archive of its size",
                                format_size(max_bytes_)));
    }
    bytes_ += size;
}

void check_metadata_size(std::string_view path, std::uint64_t size) {
    if (size > max_metadata_size) {
        throw Error(ErrorCode::limit_exceeded, fmt::format("`{}` is larger than the limit of {}",
                                                           path, format_size(max_metadata_size)));
    }
}

Staging::Staging(const fs::path& path) : entry_(path), files_(made(path / "files")) {}

bool Staging::try_make_folders(std::string_view folder) {
    if (const std::lock_guard lock(mutex_); folder.empty() || folders_.contains(folder)) {
        return true;
    }
    if (!try_make_folders(folder_of(folder)) || !files_.try_make_folder(std::string(folder))) {
        return false;
    }
    const std::lock_guard lock(mutex_);
    folders_.emplace(folder);
    return true;
}

Descriptor Staging::create(const StoredFile& file) {
    const PathAt place{files_.descriptor(), file.path.c_str()};
    Descriptor output = try_make_folders(folder_of(file.path))
                            ? files_.try_create(place, file_mode(file.executable))
                            : Descriptor();
    if (!output && (errno == EEXIST || errno == ENOTDIR)) {
        throw Error(ErrorCode::invalid_source,
                    fmt::format("`{}` clashes with another path in the archive", file.path));
    }
    if (!output) {
        files_.fail("create", file.path);
    }
    return output;
}

void Staging::add(StoredFile file, const ByteProducer& produce) {
    Descriptor output = create(file);
    std::string head;
    const FileIdentity written = identify(produce, [&](std::string_view piece) {
        head += piece.substr(0, head_size - head.size());
        files_.write(output, piece, file.path);
    });
    files_.finish(std::move(output), file.modified, file.path);
    file.sha256 = written.sha256;
    file.size = written.size;
    list({std::move(file), std::move(head)});
}

void Staging::list(Member member) {
    std::string path = member.file.path;
    const std::lock_guard lock(mutex_);
    members_.insert_or_assign(std::move(path), std::move(member));
}

void Staging::remove(std::string_view path) {
    const auto found = members_.find(path);
    if (found == members_.end()) {
        return;
    }
    if (found->second.file.kind == StoredFile::Kind::file &&
        unlinkat(files_.descriptor(), found->first.c_str(), 0) != 0) {
        files_.fail("remove", path);
    }
    members_.erase(found);
}

void Staging::make_executable(StoredFile& file) const {
    if (!file.executable &&
        fchmodat(files_.descriptor(), file.path.c_str(), file_mode(true), 0) != 0) {
        files_.fail("set the mode of", file.path);
    }
    file.executable = true;
}

std::optional<std::string> Staging::read_text(const std::string& path) const {
    const auto found = members_.find(path);
    if (found == members_.end() || found->second.file.kind != StoredFile::Kind::file) {
        return std::nullopt;
    }
    check_metadata_size(path, found->second.file.size);
    return read_file(files_.path() / path);
}

void Staging::remove_stale_bytecode() {
    std::vector<std::string> stale;
    for (const auto& [path, member] : members_) {
        const auto source = members_.find(source_of_bytecode(path));
        if (source != members_.end() && source->second.file.kind == StoredFile::Kind::file &&
            is_stale(member.head, source->second.file)) {
            stale.push_back(path);
        }
    }
    for (const std::string& path : stale) {
        remove(path);
    }
}

SharedContents Staging::commit(PackageContents contents, const fs::path& entry) {
    contents.files.reserve(members_.size());
    for (auto& [path, member] : members_) {
        contents.files.push_back(std::move(member.file));
    }
    members_.clear();
    File listing(entry_.draft() / "listing", O_WRONLY | O_CREAT | O_EXCL, file_mode(false));
    listing.write(encode_contents(contents));
    listing.close();
    entry_.commit(entry);
    return std::make_shared<PackageContents>(std::move(contents));
}

} // namespace lockstep
