// One libFuzzer program for every target. LOCKSTEP_FUZZ_TARGET names the one to run; without it,
// the program lists them. Where the current folder has a `corpus`, the seeds are added to it.

#include "base/io/files.hpp"
#include "tests/fuzz/targets.hpp"

#include <fmt/format.h>

#include <cstdint>
#include <cstdlib>
#include <filesystem>

namespace {

void (*run_target)(std::string_view) = nullptr;

void plant(const std::vector<std::string>& seeds, const std::filesystem::path& corpus) {
    for (std::size_t i = 0; i < seeds.size() && is_directory(corpus); ++i) {
        lockstep::write_file_atomically(corpus / fmt::format("seed-{}", i), seeds[i]);
    }
}

} // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
    const char* variable = std::getenv("LOCKSTEP_FUZZ_TARGET");
    const std::string_view wanted = variable == nullptr ? "" : variable;
    std::string names;
    for (const auto& target : lockstep::fuzz::all_targets()) {
        if (target.name == wanted) {
            run_target = target.run;
            plant(target.seeds, "corpus");
            return 0;
        }
        names.append(target.name).append("\n");
    }
    fmt::print("{}", names);
    std::exit(wanted.empty() ? 0 : 2);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    try {
        run_target({reinterpret_cast<const char*>(data), size});
    } catch (const lockstep::Error& error) {
        lockstep::fuzz::require(error.code() != lockstep::ErrorCode::internal,
                                "bad input is told from a fault of our own");
    }
    return 0;
}
