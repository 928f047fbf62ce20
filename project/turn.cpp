#include "project/turn.hpp"

#include "base/error.hpp"
#include "base/interrupt.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utility>

namespace lockstep {
namespace {

/// While it lives, new files are as open as `folder`, so that colleagues who share a project can
/// wait for each other whatever their umasks are.
class ModesLike {
public:
    explicit ModesLike(const fs::path& folder)
        : usual_(::umask(~static_cast<mode_t>(fs::status(folder).permissions()) & 0077)) {}
    ModesLike(const ModesLike&) = delete;
    ModesLike& operator=(const ModesLike&) = delete;
    ~ModesLike() { ::umask(usual_); }

private:
    mode_t usual_;
};

/// Whoever ends a turn removes `folder`, perhaps just as this process makes its file there.
FileLock lock_within(const fs::path& folder, Reporter& reporter) {
    constexpr int most_attempts = 100;
    for (int attempt = 1;; ++attempt) {
        try {
            return FileLock::acquire(folder / "lock", reporter);
        } catch (const Error& error) {
            check_interrupt();
            if (attempt == most_attempts) {
                throw error.within("cannot take a turn at changing the project");
            }
        }
    }
}

} // namespace

ProjectTurn::ProjectTurn(const Project& project, bool dry_run, Reporter& reporter)
    : folder_(project.directory() / ".lockstep-turn") {
    if (dry_run || ::access(project.directory().c_str(), W_OK) != 0) {
        return;
    }
    try {
        const ModesLike modes(project.directory());
        lock_ = lock_within(folder_, reporter);
        File(folder_ / ".gitignore", O_WRONLY | O_CREAT).write("*\n");
    } catch (...) {
        end();
        ::rmdir(folder_.c_str());
        throw;
    }
}

ProjectTurn::~ProjectTurn() {
    end();
}

void ProjectTurn::end() {
    if (auto lock = std::exchange(lock_, std::nullopt)) {
        ::unlink((folder_ / ".gitignore").c_str());
        lock->release_and_remove();
        ::rmdir(folder_.c_str());
    }
}

} // namespace lockstep
