#include "tests/fuzz/targets.hpp"

#include <catch2/catch_test_macros.hpp>

namespace lockstep::fuzz {

TEST_CASE("every fuzz target accepts its seeds", "[fuzz]") {
    for (const Target& target : all_targets()) {
        CHECK_FALSE(target.seeds.empty());
        for (const std::string& seed : target.seeds) {
            CAPTURE(target.name, seed);
            CHECK_NOTHROW(target.run(seed));
        }
    }
}

} // namespace lockstep::fuzz
