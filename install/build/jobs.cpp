#include "install/build/jobs.hpp"

#include "base/os/limits.hpp"
#include "base/text.hpp"

#include <algorithm>

namespace lockstep {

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

} // namespace lockstep
