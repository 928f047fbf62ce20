#include "install/environment/derived_file.hpp"

#include "install/store/folder.hpp"

#include <fcntl.h>
#include <sys/stat.h>

namespace lockstep {
namespace {

fs::path made_work_folder(const Prefix& prefix) {
    make_directories(prefix.work());
    return prefix.work();
}

} // namespace

DerivedFile::DerivedFile(const Prefix& prefix, const fs::path& tree, const char* name)
    : path_(tree / name), room_(made_work_folder(prefix)), file_(room_.path() / name, path_) {
    // The file must not use up a quota before the prefix has been switched, which takes a few small
    // files. No call tells how much of a quota is left.
    constexpr int files_for_switch = 4;
    for (int i = 0; i < files_for_switch; ++i) {
        write_file(room_.path() / std::to_string(i), "\n");
    }
}

void DerivedFile::write(std::string_view bytes) {
    constexpr std::size_t bytes_per_write = std::size_t{4} << 20;
    pending_ += bytes;
    size_ += bytes.size();
    if (pending_.size() >= bytes_per_write) {
        flush();
    }
}

void DerivedFile::flush() {
    file_.write(pending_);
    pending_.clear();
}

void DerivedFile::commit(std::int64_t modified) {
    flush();
    ::fchmod(file_.file().descriptor(), file_mode(false));
    // The quick check takes a folder with another time for the sign of a change.
    const fs::path tree = path_.parent_path();
    struct stat top{};
    ::stat(tree.c_str(), &top);
    file_.commit(path_, Durability::durable);
    try_set_time({AT_FDCWD, path_.c_str()}, modified);
    try_set_time({AT_FDCWD, tree.c_str()}, top.st_mtime);
}

} // namespace lockstep
