#include "base/os/file_lock.hpp"
#include "base/io/listing.hpp"

#include "base/interrupt.hpp"
#include "base/os/file_system.hpp"
#include "base/os/process_mark.hpp"
#include "base/os/threads.hpp"

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <fcntl.h>
#include <fmt/format.h>
#include <future>
#include <sys/file.h>
#include <sys/stat.h>
#include <thread>
#include <unistd.h>

namespace lockstep {
namespace {

using namespace std::chrono_literals;

constexpr auto renewal_period = 3s;
constexpr std::time_t claim_lifetime_seconds = 30;

/// Opens the file, because only that makes NFS ask the server.
std::optional<std::time_t> fresh_time_of(const fs::path& path) {
    const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    struct stat status{};
    return file && ::fstat(file.get(), &status) == 0 ? std::optional(status.st_mtime)
                                                     : std::nullopt;
}

/// `now` is the time of a file just made, so that the hosts' clocks need not agree.
bool is_void(const fs::path& claim, std::time_t now) {
    const Liveness liveness = liveness_of(claim.filename().string());
    if (liveness != Liveness::unknown) {
        return liveness == Liveness::dead;
    }
    const auto renewed = fresh_time_of(claim);
    return renewed && now - *renewed > claim_lifetime_seconds;
}

/// A lock that needs only `rename`. The holder's uniquely named file is in the folder `held`. A
/// folder can be renamed onto an empty folder but not onto a full one, so one bidder wins; and
/// since a void claim is deleted by its own name, nobody can delete its successor by mistake.
class Claim {
public:
    explicit Claim(const fs::path& lock)
        : folder_(lock.string() + ".claim"), held_(folder_ / "held"),
          name_(own_process_mark() + "+" + unique_suffix()) {}
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;

    ~Claim() {
        if (renewer_.joinable()) {
            released_.set_value();
            renewer_.join();
        }
        for (const fs::path& place : {held_, folder_ / name_}) {
            ::unlink((place / name_).c_str());
            ::rmdir(place.c_str());
        }
        ::rmdir(folder_.c_str());
    }

    bool try_take() {
        const std::time_t now = make_bid();
        for (const std::string& holder : names_in(held_)) {
            if (!is_void(held_ / holder, now)) {
                return false;
            }
            ::unlink((held_ / holder).c_str());
        }
        if (::rename((folder_ / name_).c_str(), held_.c_str()) != 0) {
            const int error = errno;
            if (error != ENOTEMPTY && error != EEXIST && error != ENOENT && error != ESTALE) {
                throw file_failure("lock", folder_, error);
            }
        }
        // NFS may report a failure for a rename that happened, so look at the result instead.
        if (!fresh_time_of(held_ / name_)) {
            return false;
        }
        clear_void_bids(now);
        renewer_ = start_needed_thread([this, end = released_.get_future().share()] {
            while (end.wait_for(renewal_period) == std::future_status::timeout) {
                ::utimensat(AT_FDCWD, (held_ / name_).c_str(), nullptr, 0);
            }
        });
        return true;
    }

private:
    std::time_t make_bid() const {
        const fs::path bid = folder_ / name_;
        // Whoever leaves last removes the folder, perhaps between these two calls.
        while (::mkdir(bid.c_str(), 0777) != 0) {
            if ((errno != ENOENT && errno != ESTALE) ||
                (::mkdir(folder_.c_str(), 0777) != 0 && errno != EEXIST)) {
                throw file_failure("lock", folder_, errno);
            }
            check_interrupt();
        }
        File(bid / name_, O_WRONLY | O_CREAT).close();
        return fresh_time_of(bid / name_).value_or(0);
    }

    void clear_void_bids(std::time_t now) const {
        for (const std::string& name : names_in(folder_)) {
            if (folder_ / name != held_ && is_void(folder_ / name, now)) {
                ::unlink((folder_ / name / name).c_str());
                ::rmdir((folder_ / name).c_str());
            }
        }
    }

    fs::path folder_;
    fs::path held_;
    std::string name_;
    std::promise<void> released_;
    std::thread renewer_;
};

bool means_unsupported(int error_number) {
    constexpr int kernel_enotsupp = 524;
    return error_number == ENOSYS || error_number == ENOLCK || error_number == EOPNOTSUPP ||
           error_number == EINVAL || error_number == kernel_enotsupp;
}

bool is_still_at_its_path(const File& file) {
    struct stat opened{};
    struct stat named{};
    return ::fstat(file.descriptor(), &opened) == 0 && ::stat(file.path().c_str(), &named) == 0 &&
           opened.st_ino == named.st_ino && opened.st_dev == named.st_dev;
}

/// For writing, or NFS refuses an exclusive lock.
File open_lock_file(const fs::path& path) {
    if (path.has_parent_path() && !path_exists(path.parent_path())) {
        make_directories(path.parent_path());
    }
    return {path, O_RDWR | O_CREAT};
}

} // namespace

struct FileLock::State {
    File file;
    std::unique_ptr<Claim> claim; ///< declared last, so that it is given up first
};

FileLock::FileLock(std::unique_ptr<State> state) : state_(std::move(state)) {}
FileLock::FileLock(FileLock&& other) noexcept = default;
FileLock& FileLock::operator=(FileLock&& other) noexcept = default;
FileLock::~FileLock() = default;

std::optional<FileLock> FileLock::try_acquire(const fs::path& path) {
    File file = open_lock_file(path);
    const int error = ::flock(file.descriptor(), LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
    if (error == EWOULDBLOCK || error == EINTR || error == ESTALE) {
        return std::nullopt;
    }
    if (error != 0 && !means_unsupported(error)) {
        throw file_failure("lock", path, error);
    }
    if (error == 0 && !is_still_at_its_path(file)) {
        return std::nullopt;
    }
    std::unique_ptr<Claim> claim;
    if (error != 0 || may_lock_locally(file)) {
        claim = std::make_unique<Claim>(path);
        if (!claim->try_take()) {
            return std::nullopt;
        }
    }
    return FileLock(std::make_unique<State>(State{std::move(file), std::move(claim)}));
}

FileLock FileLock::acquire(const fs::path& path, Reporter& reporter) {
    // Polling, since a blocked `flock` would not notice an interrupt that another thread caught.
    constexpr auto patience = 1s;
    std::chrono::milliseconds waited{0};
    while (true) {
        if (auto lock = try_acquire(path)) {
            return std::move(*lock);
        }
        check_interrupt();
        const auto pause = std::clamp(waited / 8, 2ms, 200ms);
        if (waited < patience && waited + pause >= patience) {
            reporter.note(
                fmt::format("waiting for another lockstep, which holds `{}`", path.string()));
        }
        std::this_thread::sleep_for(pause);
        waited += pause;
    }
}

void FileLock::release_and_remove() {
    if (state_) {
        ::unlink(state_->file.path().c_str());
        state_.reset();
    }
}

} // namespace lockstep
