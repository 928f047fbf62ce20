#include "install/node/storage.hpp"

#include "base/interrupt.hpp"
#include "base/io/atomic.hpp"
#include "base/io/listing.hpp"
#include "base/io/sha256.hpp"
#include "base/lists.hpp"
#include "base/os/file_system.hpp"
#include "base/os/process.hpp"
#include "base/program.hpp"
#include "base/text.hpp"
#include "install/environment/uses.hpp"
#include "install/node/copy_state.hpp"
#include "install/node/left_files.hpp"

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

constexpr std::size_t key_digits = 12;
/// A job that makes this many copies on a node, each within the pause of the one before, is a loop.
/// Its copy waits for the next start.
constexpr std::uint64_t copies_of_a_loop = 3;
constexpr std::chrono::seconds loop_pause{60};
constexpr std::time_t idle_lifetime_seconds = std::time_t{7} * 24 * 3600;

struct TakenCopy {
    fs::path copy;
    int descriptor; ///< holds its lock, here and in children
};

std::vector<TakenCopy>& taken_copies() {
    static std::vector<TakenCopy> taken;
    return taken;
}

bool wait_for_lock(int descriptor, int kind) {
    while (::flock(descriptor, kind) != 0) {
        if (errno != EINTR) {
            return false;
        }
        check_interrupt();
    }
    return true;
}

/// One user's folder of copies, locked for as long as this lives.
class CopyFolder {
public:
    /// Throws Error if it cannot be made, or is not this user's alone.
    CopyFolder(fs::path path, Reporter& reporter) : path_(std::move(path)), reporter_(reporter) {
        while (!try_lock()) {
            check_interrupt();
        }
    }
    CopyFolder(const CopyFolder&) = delete;
    CopyFolder& operator=(const CopyFolder&) = delete;
    ~CopyFolder() {
        ::unlink((path_ / lock_name).c_str());
        ::rmdir(path_.c_str());
    }

    /// A host sees only its own programs, and perhaps only its own locks, so hosts share no copy.
    static fs::path path_in(const fs::path& folder) {
        const std::string host = is_shared_file_system(folder) ? '-' + host_name() : "";
        return folder / fmt::format("lockstep-{}{}", ::geteuid(), host);
    }

    const fs::path& path() const { return path_; }

    void sweep(const std::string& job, const std::string& spared = "") const {
        for (const std::string& name : names()) {
            if (name != spared && has_served(path_ / name, job)) {
                try_remove(path_ / name);
            }
        }
    }

    /// Removes only what has no note: scratch folders, and copies that were never finished.
    void sweep_scratch() const {
        for (const std::string& name : names()) {
            if (!CopyNote::read(path_ / name)) {
                try_remove(path_ / name);
            }
        }
    }

    /// False if a program uses it.
    bool try_remove(const fs::path& copy) const {
        const Descriptor use(::open((copy / copy_note_name).c_str(), O_RDWR | O_CLOEXEC));
        if (use && (::flock(use.get(), LOCK_EX | LOCK_NB) != 0 || has_unlocked_programs(copy))) {
            return false;
        }
        if (const auto note = CopyNote::read(copy)) {
            keep_left_files(copy / copy_link_name, note->origin, note->made, reporter_);
        }
        ::unlink((copy / copy_note_name).c_str());
        remove_tree(copy);
        return true;
    }

    fs::path take(const CopyRequest& request, const Variables& variables) const {
        const std::string key =
            Sha256::of(request.prefix.folder(request.generation).string() + '\0' + request.variant)
                .hex()
                .substr(0, key_digits);
        // A damaged copy that is in use stays, and new programs get a spare one.
        for (unsigned spare = 0;; ++spare) {
            const fs::path copy = path_ / (spare == 0 ? key : fmt::format("{}.{}", key, spare));
            if (const auto note = CopyNote::read(copy)) {
                if ((request.is_for_child && is_copy_held(copy)) || !is_damaged_copy(copy, *note)) {
                    fs::path taken = use(copy);
                    if (!request.is_for_child) {
                        sweep(batch_job(variables), copy.filename());
                    }
                    return taken;
                }
                reporter_.note(fmt::format("`{}` has been changed, so it is made again",
                                           (copy / copy_link_name).string()));
            }
            if (try_remove(copy)) {
                sweep(batch_job(variables));
                return make(copy, request, variables);
            }
        }
    }

private:
    static constexpr const char* lock_name = "lock";

    /// False if the last holder has removed the folder or its lock file meanwhile.
    bool try_lock() {
        if (::mkdir(path_.c_str(), S_IRWXU) != 0 && errno != EEXIST) {
            throw file_failure("make the folder", path_).with_code(ErrorCode::io);
        }
        const Descriptor folder(::open(path_.c_str(), O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
        if (!folder && errno == ENOENT) {
            return false;
        }
        struct stat status{};
        if (!folder || ::fstat(folder.get(), &status) != 0 || status.st_uid != ::geteuid() ||
            (status.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
            throw Error(ErrorCode::io,
                        fmt::format("`{}` is not a private folder of yours", path_.string()));
        }
        lock_ = Descriptor(::openat(folder.get(), lock_name, O_RDWR | O_CREAT | O_CLOEXEC, 0600));
        if (!lock_ && errno == ENOENT) {
            return false;
        }
        if (!lock_ || !wait_for_lock(lock_.get(), LOCK_EX) || ::fstat(lock_.get(), &status) != 0) {
            throw file_failure("lock", path_).with_code(ErrorCode::io);
        }
        return status.st_nlink > 0;
    }

    /// The copies and scratch folders.
    std::vector<std::string> names() const {
        std::vector<std::string> found = names_in(path_);
        std::erase(found, lock_name);
        std::erase(found, "kept");
        return found;
    }

    static bool has_served(const fs::path& copy, const std::string& job) try {
        const auto note = CopyNote::read(copy);
        if (!note || !note->job.empty()) {
            return !note || note->job != job;
        }
        const Prefix prefix(note->origin.substr(0, note->origin.rfind('-')));
        return seconds_unused(copy) > idle_lifetime_seconds ||
               !contains(prefix.all_current(), note->origin.substr(note->origin.rfind('-') + 1));
    } catch (const std::runtime_error&) {
        return true;
    }

    static fs::path use(const fs::path& copy) {
        const File file = File::open_to_read(copy / copy_note_name);
        wait_for_lock(file.descriptor(), LOCK_SH);
        ::futimens(file.descriptor(), nullptr);
        taken_copies().push_back({copy, keep_open_for_good(file.descriptor())});
        return copy / symlink_target(copy / copy_link_name);
    }

    static fs::path make(const fs::path& copy, const CopyRequest& request,
                         const Variables& variables) try {
        make_directories(copy);
        request.fill(copy / copy_link_name);
        const std::string job = batch_job(variables);
        const char* const ends = job.empty() ? "when-replaced"
                                 : count_copy(request.prefix, request.generation, variables,
                                              loop_pause) < copies_of_a_loop
                                     ? "with-programs"
                                     : "after-pause";
        CopyNote{request.prefix.folder(request.generation), ends, program_path(), job}.write(copy);
        fs::path taken = use(copy);
        if (!job.empty()) {
            start_detached({program_path(), node_command, "watch", copy}, variables);
        }
        return taken;
    } catch (...) {
        try_remove_tree(copy);
        throw;
    }

    fs::path path_;
    Reporter& reporter_;
    Descriptor lock_;
};

void try_node_folders(const std::vector<fs::path>& folders, Reporter& reporter,
                      const std::function<void(const CopyFolder&)>& step) {
    std::vector<std::string> reasons;
    for (const fs::path& folder : folders) {
        if (forbids_programs(folder)) {
            reasons.push_back(fmt::format("no program may run from `{}`", folder.string()));
            continue;
        }
        try {
            step(CopyFolder(CopyFolder::path_in(folder), reporter));
            return;
        } catch (const Error& error) {
            if (error.code() != ErrorCode::no_space && error.code() != ErrorCode::io) {
                throw;
            }
            reasons.push_back(error.causes().empty()
                                  ? error.what()
                                  : fmt::format("{}: {}", error.what(), error.root_cause()));
        }
    }
    if (reasons.empty()) {
        reasons.emplace_back("its temporary folders are in memory or on a shared file system");
    }
    throw Error(ErrorCode::no_space, "this machine has no disk of its own for the environment",
                std::move(reasons),
                "name a folder with room, as in `export LOCKSTEP_STAGE=/local/scratch`; it may be "
                "in memory, as `/dev/shm` is");
}

} // namespace

std::vector<fs::path> node_folders(const std::optional<fs::path>& named,
                                   const Variables& variables) {
    if (named) {
        std::error_code told_when_used;
        fs::create_directories(*named, told_when_used);
        return {fs::weakly_canonical(*named, told_when_used)};
    }
    std::vector<fs::path> folders;
    for (const fs::path usual : {variable(variables, "SLURM_TMPDIR"), variable(variables, "TMPDIR"),
                                 std::string("/tmp"), std::string("/var/tmp")}) {
        if (usual.is_absolute() && leads_to_folder(usual) && !is_shared_file_system(usual) &&
            !is_in_memory(usual)) {
            add_once(folders, fs::canonical(usual));
        }
    }
    return folders;
}

fs::path take_node_copy(const CopyRequest& request, const Variables& variables,
                        Reporter& reporter) {
    fs::path tree;
    try_node_folders(request.folders, reporter,
                     [&](const CopyFolder& own) { tree = own.take(request, variables); });
    return tree;
}

void with_node_scratch(const std::vector<fs::path>& folders, std::uint64_t bytes,
                       Reporter& reporter, const std::function<void(const fs::path&)>& work) {
    std::optional<TemporaryDirectory> room;
    std::optional<File> use;
    try_node_folders(folders, reporter, [&](const CopyFolder& own) {
        own.sweep_scratch();
        require_space(own.path(), {bytes, 0}, "unpacking the packages", "");
        use.emplace(room.emplace(own.path()).path() / copy_note_name, O_RDWR | O_CREAT);
        wait_for_lock(use->descriptor(), LOCK_SH);
    });
    const fs::path own = room.value().path().parent_path();
    work(room.value().path());
    room.reset();
    const CopyFolder removed_if_empty(own, reporter);
}

void sweep_node(const std::vector<fs::path>& folders, const Variables& variables,
                Reporter& reporter) {
    for (const fs::path& folder : folders) {
        try {
            if (const fs::path own = CopyFolder::path_in(folder); path_exists(own)) {
                CopyFolder(own, reporter).sweep(batch_job(variables));
            }
        } catch (const Error& error) {
            reporter.detail(error.what());
        }
    }
}

void tidy_node_copy(const fs::path& tree, Reporter& reporter) {
    const fs::path copy = tree.parent_path();
    const CopyFolder locked(copy.parent_path(), reporter);
    if (const auto note = CopyNote::read(copy)) {
        keep_left_files(copy / copy_link_name, note->origin, note->made, reporter);
    }
}

void leave_node_copy(const fs::path& copy, Reporter& reporter) {
    if (CopyNote::read(copy)) {
        CopyFolder(copy.parent_path(), reporter).try_remove(copy);
    }
}

void leave_taken_copies() try {
    Reporter silent;
    for (const auto& [copy, descriptor] : std::exchange(taken_copies(), {})) {
        ::close(descriptor);
        if (CopyNote::read(copy).value_or(CopyNote()).ends == "with-programs") {
            leave_node_copy(copy, silent);
        }
    }
} catch (const std::exception&) { // NOLINT(bugprone-empty-catch): the watcher tries again
}

void watch_node_copy(const fs::path& copy) {
    // Waiting for the lock would take it from the last Python, which must have it to leave.
    constexpr std::chrono::milliseconds step{250};
    const CopyNote note = CopyNote::read(copy).value_or(CopyNote());
    const auto is_there = [&] {
        const auto now = CopyNote::read(copy);
        return now && now->made == note.made;
    };
    const std::chrono::milliseconds pause = note.ends == "after-pause" ? loop_pause : step;
    Reporter silent;
    for (std::chrono::milliseconds idle{0}; is_there();) {
        std::this_thread::sleep_for(step);
        check_interrupt();
        idle = is_copy_held(copy) ? std::chrono::milliseconds(0) : idle + step;
        if (idle > pause) {
            const CopyFolder folder(copy.parent_path(), silent);
            if (is_there() && !folder.try_remove(copy)) {
                idle = -loop_pause;
            }
        }
    }
}

} // namespace lockstep
