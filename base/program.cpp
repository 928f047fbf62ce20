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

} // namespace lockstep
