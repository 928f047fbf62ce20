#include "base/io/atomic.hpp"

#include <cerrno>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace lockstep {
namespace {

File create_draft(const fs::path& draft, const fs::path& shown, unsigned mode) {
    Descriptor made(::open(draft.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    if (!made) {
        throw file_failure("write", shown);
    }
    return {shown, std::move(made)};
}

} // namespace

AtomicFile::AtomicFile(const fs::path& draft, const fs::path& shown, unsigned mode)
    : draft_(draft), file_(create_draft(draft, shown.empty() ? draft : shown, mode)) {}

AtomicFile::~AtomicFile() {
    if (!committed_) {
        ::unlink(draft_.c_str());
    }
}

void AtomicFile::restart() const {
    if (::ftruncate(file_.descriptor(), 0) != 0 || ::lseek(file_.descriptor(), 0, SEEK_SET) != 0) {
        throw file_failure("write", file_.path());
    }
}

void AtomicFile::commit(const fs::path& path, Durability durability) {
    commit_file(std::move(file_), draft_, path, durability);
    committed_ = true;
}

void AtomicFolder::commit(const fs::path& path) const {
    if (::rename(draft_.c_str(), path.c_str()) != 0) {
        throw file_failure("create", path);
    }
}

void commit_file(File file, const fs::path& draft, const fs::path& path, Durability durability) {
    if (durability == Durability::durable && ::fsync(file.descriptor()) != 0 && errno != EINVAL) {
        throw file_failure("write", path);
    }
    file.close();
    int result = ::rename(draft.c_str(), path.c_str());
    if (result != 0 && (errno == ENOENT || errno == ENOTDIR)) {
        make_directories(path.parent_path());
        result = ::rename(draft.c_str(), path.c_str());
    }
    if (result != 0) {
        throw file_failure("write", path);
    }
}

void replace_symlink(const fs::path& path, const std::string& target, const fs::path& draft) {
    make_symlink(target, draft);
    try {
        move_path(draft, path);
    } catch (const Error&) {
        ::unlink(draft.c_str());
        throw;
    }
}

void write_file_atomically(const fs::path& path, std::string_view contents, Durability durability) {
    struct stat old{};
    const bool exists = ::stat(path.c_str(), &old) == 0;
    if (exists && !S_ISREG(old.st_mode)) {
        // A device or a pipe, such as /dev/stdout, must be written to and not replaced.
        File(path, O_WRONLY).write(contents);
        return;
    }
    const fs::path final_path = exists && fs::is_symlink(path) ? fs::canonical(path) : path;
    AtomicFile draft(final_path.parent_path() / (".tmp-" + unique_suffix()), path);
    draft.write(contents);
    if (exists) {
        ::fchmod(draft.file().descriptor(), old.st_mode & 07777);
    }
    draft.commit(final_path, durability);
}

} // namespace lockstep
