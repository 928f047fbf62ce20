#include "base/os/process_mark.hpp"

#include "base/os/limits.hpp"
#include "base/program.hpp"
#include "base/text.hpp"

#include <cerrno>
#include <csignal>
#include <fmt/format.h>
#include <limits>
#include <sys/stat.h>
#include <unistd.h>

namespace lockstep {
namespace {

// A mark is `host+scope+pid+start`. The start time tells a process from a later one with its id.
enum Field { host_field, scope_field, pid_field, start_field, field_count };

std::string name_safe(std::string text) {
    for (char& c : text) {
        c = is_alphanumeric(c) || c == '.' ? c : '-';
    }
    return text;
}

/// Equal for two processes exactly when they see the same process ids.
const std::string& own_scope() {
    static const std::string scope = [] {
        struct stat status{};
        const auto space = ::stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
        const std::string boot = kernel_text("/proc/sys/kernel/random/boot_id").substr(0, 13);
        return name_safe(fmt::format("{}-{}", boot, space));
    }();
    return scope;
}

struct ProcessStatus {
    bool ended = false; ///< but not yet waited for
    std::string start;
};

ProcessStatus status_of(std::string_view pid) {
    // The fields follow the command's name, which may itself hold spaces and parentheses.
    constexpr std::size_t threads_index = 17;
    constexpr std::size_t start_index = 19;
    const std::string text = kernel_text(fmt::format("/proc/{}/stat", pid));
    const auto fields = split_words(std::string_view(text).substr(text.rfind(')') + 1));
    if (fields.size() <= start_index) {
        return {};
    }
    return {.ended = fields[0] == "Z" && fields[threads_index] == "1",
            .start = std::string(fields[start_index])};
}

} // namespace

std::string own_process_mark() {
    const std::string pid = std::to_string(::getpid());
    return fmt::format("{}+{}+{}+{}", name_safe(host_name()), own_scope(), pid,
                       status_of(pid).start);
}

Liveness liveness_of(std::string_view mark) {
    const auto fields = split(mark, '+');
    if (fields.size() < field_count || fields[host_field] != name_safe(host_name()) ||
        fields[scope_field] != own_scope()) {
        return Liveness::unknown;
    }
    const std::uint64_t pid = parse_unsigned(fields[pid_field]).value_or(0);
    if (pid == 0 || pid > std::numeric_limits<pid_t>::max()) {
        return Liveness::unknown;
    }
    if (::kill(static_cast<pid_t>(pid), 0) != 0 && errno == ESRCH) {
        return Liveness::dead;
    }
    const ProcessStatus status = status_of(fields[pid_field]);
    const bool reused = !status.start.empty() && !fields[start_field].empty() &&
                        status.start != fields[start_field];
    return status.ended || reused ? Liveness::dead : Liveness::alive;
}

std::string host_of(std::string_view mark) {
    return std::string(mark.substr(0, mark.find('+')));
}

} // namespace lockstep
