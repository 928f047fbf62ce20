#include "install/source/jobs.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

#include <algorithm>

namespace lockstep {
namespace {

std::string kernel_text(const fs::path& file) {
    try {
        return read_file_if_present(file).value_or("");
    } catch (const Error&) {
        return "";
    }
}

} // namespace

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
    const std::string groups = kernel_text(root / "proc/self/cgroup");
    for (const std::string_view line : split(groups, '\n')) {
        const std::vector<std::string_view> fields = split(line, ':');
        if (fields.size() < 3 ||
            (!fields[1].empty() && std::ranges::count(split(fields[1], ','), "memory") == 0)) {
            continue;
        }
        const bool is_unified = fields[1].empty();
        const fs::path top = root / "sys/fs/cgroup" / fields[1];
        // A batch system sets the limit on the job, above the group of each of its steps.
        for (fs::path group = fs::path(fields[2]).relative_path();; group = group.parent_path()) {
            limit_to(parse_unsigned(trim(
                kernel_text(top / group / (is_unified ? "memory.max" : "memory.limit_in_bytes")))));
            if (group.empty()) {
                break;
            }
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

} // namespace lockstep
