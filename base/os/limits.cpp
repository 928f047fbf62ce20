#include "base/os/limits.hpp"

#include "base/io/listing.hpp"
#include "base/text.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

namespace lockstep {
namespace {

/// A limit that `ulimit` sets.
struct ShellLimit {
    char flag;
    std::uint64_t unit; ///< of the number that `ulimit` shows
    rlimit values{RLIM_INFINITY, RLIM_INFINITY};

    ShellLimit(int resource, char option, std::uint64_t shown_unit)
        : flag(option), unit(shown_unit) {
        ::getrlimit(resource, &values);
    }

    std::optional<std::uint64_t> value() const {
        return values.rlim_cur == RLIM_INFINITY ? std::nullopt
                                                : std::optional<std::uint64_t>(values.rlim_cur);
    }

    std::string setting() const {
        return fmt::format("`ulimit -{}` is {}", flag, values.rlim_cur / unit);
    }

    /// `otherwise` is for a limit that only the site can raise.
    std::string remedy(const std::string& otherwise) const {
        if (values.rlim_cur == values.rlim_max) {
            return otherwise;
        }
        return fmt::format("raise it with `ulimit -S -{} {}`, and run the command again", flag,
                           values.rlim_max == RLIM_INFINITY
                               ? "unlimited"
                               : std::to_string(values.rlim_max / unit));
    }
};

ShellLimit tighter_memory_limit() {
    const ShellLimit space(RLIMIT_AS, 'v', 1024);
    const ShellLimit data(RLIMIT_DATA, 'd', 1024);
    return data.values.rlim_cur < space.values.rlim_cur ? data : space;
}

/// The system refuses a thread in the same way whether its stack or the thread itself is too much.
bool has_room_for_a_stack() {
    constexpr std::uint64_t least_size = 16'000'000;
    const std::size_t size =
        std::max(ShellLimit(RLIMIT_STACK, 's', 1024).value().value_or(0), least_size);
    void* stack = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return stack != MAP_FAILED && ::munmap(stack, size) == 0;
}

Error process_shortage() {
    std::string hint = "end some of your other programs on this machine, or run this in a job";
    std::vector<std::string> causes;
    if (process_limit()) {
        const ShellLimit limit(RLIMIT_NPROC, 'u', 1);
        causes.push_back(limit.setting() + ", which counts all your processes and their threads");
        hint = limit.remedy(hint);
    }
    for (const fs::path& group : control_groups("pids")) {
        if (const auto most = parse_unsigned(trim(kernel_text(group / "pids.max")))) {
            causes.push_back(fmt::format("`{}` is {}", (group / "pids.max").string(), *most));
        }
    }
    return {ErrorCode::limit_exceeded, "the system allows no further process or thread", causes,
            hint};
}

Error memory_shortage() {
    const std::string hint = "run it in a job or on a node with more memory";
    const ShellLimit limit = tighter_memory_limit();
    if (!limit.value()) {
        return {ErrorCode::limit_exceeded, "out of memory", {}, hint};
    }
    return {ErrorCode::limit_exceeded,
            "out of memory",
            {fmt::format("{}, which allows each program {}", limit.setting(),
                         format_size(limit.values.rlim_cur))},
            limit.remedy(hint)};
}

} // namespace

std::string kernel_text(const fs::path& file) {
    try {
        return read_file_if_present(file).value_or("");
    } catch (const Error&) {
        return "";
    }
}

std::vector<fs::path> control_groups(std::string_view controller, const fs::path& root) {
    std::vector<fs::path> folders;
    const std::string groups = kernel_text(root / "proc/self/cgroup");
    for (const std::string_view line : split(groups, '\n')) {
        const std::vector<std::string_view> fields = split(line, ':');
        if (fields.size() < 3 ||
            (!fields[1].empty() && std::ranges::count(split(fields[1], ','), controller) == 0)) {
            continue;
        }
        const fs::path top = root / "sys/fs/cgroup" / fields[1];
        for (fs::path group = fs::path(fields[2]).relative_path();; group = group.parent_path()) {
            folders.push_back(top / group);
            if (group.empty()) {
                break;
            }
        }
    }
    return folders;
}

std::optional<std::uint64_t> cpu_quota(const fs::path& root) {
    std::optional<std::uint64_t> least;
    for (const fs::path& group : control_groups("cpu", root)) {
        std::string text = kernel_text(group / "cpu.max");
        if (text.empty()) {
            text = kernel_text(group / "cpu.cfs_quota_us");
            text +=
                parse_unsigned(trim(text)) ? ' ' + kernel_text(group / "cpu.cfs_period_us") : "";
        }
        const std::vector<std::string_view> words = split_words(text);
        const std::uint64_t time = words.size() == 2 ? parse_unsigned(words[0]).value_or(0) : 0;
        const std::uint64_t period = time > 0 ? parse_unsigned(words[1]).value_or(0) : 0;
        if (period > 0) {
            const std::uint64_t cores = (time - 1) / period + 1;
            least = std::min(cores, least.value_or(cores));
        }
    }
    return least;
}

std::optional<std::uint64_t> process_limit() {
    return ::getuid() == 0 ? std::nullopt : ShellLimit(RLIMIT_NPROC, 'u', 1).value();
}

std::optional<std::uint64_t> process_room() {
    std::optional<std::uint64_t> room = process_limit();
    if (!room) {
        return room;
    }
    // The count of all users' threads is quick to get, and mostly shows that there is ample room.
    constexpr std::uint64_t ample = 1024;
    const std::string load = kernel_text("/proc/loadavg");
    const auto words = split_words(std::string_view(load).substr(load.find('/') + 1));
    if (const auto all = words.empty() ? std::nullopt : parse_unsigned(words.front());
        all && *room > *all + ample) {
        return *room - *all;
    }
    for (const std::string& name : names_in("/proc")) {
        // The folder `task` has a link for each thread, besides its own two.
        if (struct stat tasks{}; parse_unsigned(name) &&
                                 ::stat(("/proc/" + name + "/task").c_str(), &tasks) == 0 &&
                                 tasks.st_uid == ::getuid()) {
            *room -= std::min<std::uint64_t>(*room, tasks.st_nlink - 2);
        }
    }
    return room;
}

std::optional<std::uint64_t> memory_limit() {
    return tighter_memory_limit().value();
}

std::optional<std::uint64_t> usable_memory(const fs::path& root) {
    std::optional<std::uint64_t> least;
    const auto limit_to = [&least](std::optional<std::uint64_t> bytes) {
        if (bytes && (!least || *bytes < *least)) {
            least = bytes;
        }
    };
    const std::string machine = kernel_text(root / "proc/meminfo");
    for (const std::string_view line : split(machine, '\n')) {
        const std::vector<std::string_view> words = split_words(line);
        if (words.size() == 3 && (words[0] == "MemTotal:" || words[0] == "MemAvailable:")) {
            limit_to(parse_unsigned(words[1]).value_or(0) * 1024);
        }
    }
    for (const fs::path& group : control_groups("memory", root)) {
        for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
            limit_to(parse_unsigned(trim(kernel_text(group / file))));
        }
    }
    return least;
}

std::size_t fitting_jobs(std::size_t cores, std::optional<std::uint64_t> memory,
                         std::uint64_t memory_per_job) {
    if (!memory || memory_per_job == 0) {
        return cores;
    }
    return std::clamp<std::uint64_t>(*memory / memory_per_job, 1, cores);
}

Error shortage_failure(Shortage shortage) {
    return shortage == Shortage::processes && has_room_for_a_stack()
               ? process_shortage().naming(Shortage::processes)
               : memory_shortage().naming(Shortage::memory);
}

Error blamed_on(const Error& failure, Shortage shortage) {
    const Error limit = shortage_failure(shortage);
    std::vector<std::string> causes = failure.causes();
    if (!failure.shortage() || failure.shortage() != limit.shortage()) {
        causes.emplace_back(limit.what());
        causes.insert(causes.end(), limit.causes().begin(), limit.causes().end());
    }
    return failure.with_causes(causes)
        .with_code(limit.code())
        .with_hint(limit.hint())
        .naming(limit.shortage().value_or(shortage));
}

std::optional<Shortage> shortage_in(std::string_view complaint) {
    const std::string text = to_lower(complaint);
    if (contains_any(text,
                     {"resource temporarily unavailable", "cannot fork", "can't start new thread",
                      "thread failed to start", "failed to create thread",
                      "unable to create thread", "pthread_create failed"})) {
        return Shortage::processes;
    }
    // Without a limit, such words are more likely about a GPU or a mount's options.
    if (memory_limit() && contains_any(text, {"cannot allocate", "can't allocate", "out of memory",
                                              "memoryerror", "bad_alloc", "memory exhausted",
                                              "failed to map segment", "cannot map zero-fill",
                                              "not enough memory", "error allocating memory"})) {
        return Shortage::memory;
    }
    return std::nullopt;
}

} // namespace lockstep
