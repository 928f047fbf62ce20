#include "install/environment/daily_look.hpp"

#include "base/interrupt.hpp"
#include "base/os/file_system.hpp"
#include "base/program.hpp"
#include "install/environment/startup_hook.hpp"

#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <ctime>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <thread>
#include <unistd.h>
#include <utility>

namespace lockstep {
namespace {

constexpr std::time_t look_lifetime_seconds = std::time_t{24} * 3600;
/// The one that looks may have been suspended.
constexpr std::chrono::seconds longest_wait_for_look(30);

fs::path look_record(const Prefix& prefix, const std::string& generation) {
    static const std::string hook =
        Sha256::of(startup_hook_digest().hex() + std::string(program_version())).hex();
    return prefix.uses() / fmt::format("{}{:.12}", look_records_of(generation), hook);
}

/// The server's clock may be ahead of this host's.
bool tells_of_whole(const struct stat& record, const fs::path& programs) {
    const auto changed = [](const struct stat& status) {
        return std::pair(status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
    };
    struct stat folder{};
    return S_ISREG(record.st_mode) && record.st_size > 0 &&
           std::abs(std::time(nullptr) - record.st_mtime) < look_lifetime_seconds &&
           ::stat(programs.c_str(), &folder) == 0 && changed(folder) <= changed(record);
}

/// Others can write to the folder, so a link to some other file is refused.
Descriptor open_look_record(const fs::path& path) {
    constexpr int flags = O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    constexpr mode_t for_all = 0666;
    if (Descriptor made(::open(path.c_str(), flags | O_CREAT | O_EXCL, for_all)); made) {
        ::fchmod(made.get(), for_all);
        return made;
    }
    Descriptor found(::open(path.c_str(), flags));
    struct stat status{};
    const bool is_plain =
        ::fstat(found.get(), &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink == 1;
    return is_plain ? std::move(found) : Descriptor();
}

} // namespace

std::string look_records_of(const std::string& generation) {
    return fmt::format("looked-{}-", generation);
}

bool was_whole_lately(const Prefix& prefix, const std::string& generation) {
    struct stat status{};
    return ::lstat(look_record(prefix, generation).c_str(), &status) == 0 &&
           tells_of_whole(status, prefix.folder(generation) / "bin");
}

DailyLook::DailyLook(const Prefix& prefix, const std::string& generation)
    : programs_(prefix.folder(generation) / "bin") {
    if (is_shared_file_system(prefix.uses())) {
        record_ = open_look_record(look_record(prefix, generation));
    }
}

bool DailyLook::is_done_by_another() const {
    if (!record_) {
        return false;
    }
    // Those who wait share the lock, so that after a loss they do not look one after another.
    int kind = LOCK_EX;
    for (std::chrono::milliseconds waited(0), pause(10);
         ::flock(record_.get(), kind | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
         waited < longest_wait_for_look;
         waited += pause, pause += pause / 4) {
        kind = LOCK_SH;
        std::this_thread::sleep_for(pause);
        check_interrupt();
    }
    struct stat status{};
    return ::fstat(record_.get(), &status) == 0 && tells_of_whole(status, programs_);
}

void DailyLook::record(bool is_whole) const {
    // If this fails, the next start looks again. Releasing the lock sends the change to the server.
    [[maybe_unused]] const auto written =
        is_whole ? ::pwrite(record_.get(), "\n", 1, 0) : ::ftruncate(record_.get(), 0);
    ::flock(record_.get(), LOCK_UN);
}

} // namespace lockstep
