#pragma once

#include "platforms/target_facts.hpp"

#include <filesystem>

namespace lockstep {

/// The platform, glibc and CPU level that this program runs on. They come from the processor and
/// the C library, never from `/proc`, so they are also right under an emulator.
TargetFacts running_platform();

struct Processor {
    std::string model;                 ///< empty if unknown
    std::vector<std::string> features; ///< the vector and matrix units that torch can use
};

Processor running_processor(const std::filesystem::path& root);

} // namespace lockstep
