#include "base/program.hpp"

#include <array>
#include <unistd.h>

namespace lockstep {

std::string_view program_version() {
    return LOCKSTEP_VERSION;
}

std::filesystem::path program_path() {
    return std::filesystem::read_symlink("/proc/self/exe");
}

std::string host_name() {
    std::array<char, 256> name{};
    return ::gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "unknown";
}

std::vector<std::filesystem::path> libtorch_runner_files() {
    const std::filesystem::path beside = program_path().parent_path();
    for (const std::filesystem::path& place : {beside, beside.parent_path() / "libexec/lockstep"}) {
        std::vector<std::filesystem::path> files{place / "lockstep-bench-runner",
                                                 place / "lockstep-bench-workloads.so"};
        if (std::filesystem::exists(files[0]) && std::filesystem::exists(files[1])) {
            return files;
        }
    }
    return {};
}

} // namespace lockstep
