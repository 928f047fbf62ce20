#include "base/io/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <random>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace lockstep {
namespace {

void allow_removal(const fs::path& path) {
    std::error_code ignored;
    if (!fs::is_directory(fs::symlink_status(path, ignored))) {
        return;
    }
    fs::permissions(path, fs::perms::owner_all, fs::perm_options::add, ignored);
    for (const auto& entry : fs::directory_iterator(path, ignored)) {
        allow_removal(entry.path());
    }
}

/// Throws Error if a file or a dead symlink lies where `path` needs a folder.
void refuse_obstacle(const fs::path& path) {
    for (fs::path part = path; part.has_relative_path(); part = part.parent_path()) {
        std::error_code absent;
        if (!fs::exists(fs::symlink_status(part, absent)) || fs::is_directory(part, absent)) {
            continue;
        }
        const fs::path target = fs::exists(part, absent) ? "" : fs::read_symlink(part, absent);
        throw Error(ErrorCode::io, fmt::format("cannot make the folder `{}`", path.string()),
                    {target.empty() ? fmt::format("`{}` is a file", part.string())
                                    : fmt::format("`{}` is a symlink to `{}`, which is not there",
                                                  part.string(), target.string())},
                    target.empty() ? "move the file away, or choose another place"
                                   : "make that folder again, or remove the symlink");
    }
}

} // namespace

Error file_failure(std::string_view verb, const fs::path& path, int error_number) {
    return system_failure(fmt::format("cannot {} `{}`", verb, path.string()), error_number);
}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
    std::swap(value_, other.value_);
    return *this;
}

Descriptor::~Descriptor() {
    if (value_ >= 0) {
        const int saved = errno;
        ::close(value_);
        errno = saved;
    }
}

File::File(fs::path path, int flags, unsigned mode)
    : path_(std::move(path)), descriptor_(::open(path_.c_str(), flags | O_CLOEXEC, mode)) {
    if (!descriptor_) {
        throw file_failure((flags & O_ACCMODE) == O_RDONLY ? "read" : "write", path_);
    }
}

File File::open_to_read(const fs::path& path) {
    return {path, O_RDONLY};
}

std::uint64_t File::size() const {
    struct stat status{};
    if (::fstat(descriptor(), &status) != 0) {
        throw file_failure("read", path_);
    }
    return static_cast<std::uint64_t>(status.st_size);
}

std::size_t File::read_at(std::uint64_t offset, char* buffer, std::size_t size) const {
    std::size_t done = 0;
    while (done < size) {
        const ssize_t count =
            ::pread(descriptor(), buffer + done, size - done, static_cast<off_t>(offset + done));
        if (count == 0) {
            break;
        }
        if (count > 0) {
            done += static_cast<std::size_t>(count);
        } else if (errno != EINTR) {
            throw file_failure("read", path_);
        }
    }
    return done;
}

std::string File::read_end(std::uint64_t most) const {
    const std::uint64_t end = size();
    std::string text(std::min(end, most), '\0');
    text.resize(read_at(end - text.size(), text.data(), text.size()));
    return text;
}

void File::write(std::string_view data) const {
    while (!data.empty()) {
        const ssize_t count = ::write(descriptor(), data.data(), data.size());
        if (count >= 0) {
            data.remove_prefix(static_cast<std::size_t>(count));
        } else if (errno != EINTR) {
            throw file_failure("write", path_);
        }
    }
}

void File::write_at(std::uint64_t offset, std::string_view data) const {
    while (!data.empty()) {
        const ssize_t count =
            ::pwrite(descriptor(), data.data(), data.size(), static_cast<off_t>(offset));
        if (count >= 0) {
            data.remove_prefix(static_cast<std::size_t>(count));
            offset += static_cast<std::uint64_t>(count);
        } else if (errno != EINTR) {
            throw file_failure("write", path_);
        }
    }
}

void File::close() {
    if (descriptor_ && ::close(descriptor_.release()) != 0 && errno != EINTR) {
        throw file_failure("write", path_);
    }
}

MappedFile::MappedFile(const fs::path& path) {
    const File file = File::open_to_read(path);
    if (const std::uint64_t size = file.size(); size > 0) {
        void* data = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.descriptor(), 0);
        if (data == MAP_FAILED) {
            throw file_failure("read", path);
        }
        bytes_ = {static_cast<const char*>(data), size};
    }
}

MappedFile::~MappedFile() {
    if (!bytes_.empty()) {
        ::munmap(const_cast<char*>(bytes_.data()), bytes_.size());
    }
}

std::string read_file(const fs::path& path) {
    const File file = File::open_to_read(path);
    // Pipes and files under /proc have no size, so only a read of nothing marks the end.
    std::string contents(file.size() + 1, '\0');
    std::size_t done = 0;
    while (true) {
        if (done == contents.size()) {
            contents.resize(2 * done + 4096);
        }
        const ssize_t count = ::read(file.descriptor(), &contents[done], contents.size() - done);
        if (count == 0) {
            contents.resize(done);
            return contents;
        }
        if (count > 0) {
            done += static_cast<std::size_t>(count);
        } else if (errno != EINTR) {
            throw file_failure("read", path);
        }
    }
}

std::optional<std::string> read_file_if_present(const fs::path& path) {
    if (::access(path.c_str(), F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR)) {
        return std::nullopt;
    }
    try {
        return read_file(path);
    } catch (const Error& error) {
        if (error.code() != ErrorCode::not_found) {
            throw;
        }
        return std::nullopt;
    }
}

void write_file(const fs::path& path, std::string_view contents) {
    File file(path, O_WRONLY | O_CREAT | O_TRUNC);
    file.write(contents);
    file.close();
}

void make_directories(const fs::path& path) {
    std::error_code error;
    if (!path.empty() && !fs::create_directories(path, error) && error) {
        refuse_obstacle(path);
        throw file_failure("make the folder", path, error.value());
    }
}

void remove_tree(const fs::path& path) {
    std::error_code error;
    fs::remove_all(path, error);
    if (error) {
        allow_removal(path);
        fs::remove_all(path, error);
    }
    if (error && error != std::errc::no_such_file_or_directory) {
        throw file_failure("remove", path, error.value());
    }
}

bool try_remove_tree(const fs::path& path) noexcept try {
    remove_tree(path);
    return true;
} catch (const std::exception&) {
    return false;
}

void make_symlink(const std::string& target, const fs::path& link) {
    if (::symlink(target.c_str(), link.c_str()) != 0) {
        throw file_failure("make the symlink", link);
    }
}

void move_path(const fs::path& from, const fs::path& to) {
    if (::rename(from.c_str(), to.c_str()) != 0) {
        throw system_failure(fmt::format("cannot move `{}` to `{}`", from.string(), to.string()),
                             errno);
    }
}

bool path_exists(const fs::path& path) {
    return ::access(path.c_str(), F_OK) == 0;
}

bool leads_to_file(const fs::path& path) {
    std::error_code unseen;
    return fs::is_regular_file(path, unseen);
}

bool leads_to_folder(const fs::path& path) {
    std::error_code unseen;
    return fs::is_directory(path, unseen);
}

fs::path symlink_target(const fs::path& path) {
    std::error_code no_link;
    return fs::read_symlink(path, no_link);
}

std::string unique_suffix() {
    thread_local std::mt19937_64 generator = [] {
        std::random_device device("/dev/urandom");
        std::seed_seq seed{device(), device(), device(), device()};
        return std::mt19937_64(seed);
    }();
    return fmt::format("{:016x}", generator());
}

TemporaryDirectory::TemporaryDirectory(const fs::path& parent)
    : path_(parent / ("lockstep-" + unique_suffix())) {
    make_directories(parent);
    if (::mkdir(path_.c_str(), 0700) != 0) {
        throw file_failure("make the folder", path_);
    }
}

} // namespace lockstep
